#include "runtime/strided.h"

#include "runtime/kernel.h"

namespace pippin {
namespace {

constexpr int64_t kLongestRun = 1 << 14;
constexpr int64_t kTile = 32;

/// Drops axes of size 1, and merges neighbours that every operand walks as one. One axis remains.
void coalesce(Shape& shape, std::vector<Ints>& strides) {
  Shape merged;
  std::vector<Ints> steps(strides.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool continues = !merged.empty();
    for (size_t i = 0; continues && i < steps.size(); ++i) {
      continues = steps[i].back() == strides[i][axis] * shape[axis];
    }
    if (!continues) merged.push_back(1);
    merged.back() *= shape[axis];
    for (size_t i = 0; i < steps.size(); ++i) {
      steps[i].resize(merged.size());
      steps[i].back() = strides[i][axis];
    }
  }
  shape = merged.empty() ? Shape{1} : merged;
  strides = merged.empty() ? std::vector<Ints>(strides.size(), Ints{0}) : steps;
}

/// For a source that is dense along `axis` and not along the last: square tiles keep both the reads
/// and the writes in cache.
template <class Word>
void copy_tiled(const Word* in, Word* out, const Shape& shape, const Ints& strides, int64_t axis) {
  const Ints dense = strides_of(shape);
  const int64_t rows = shape[axis];
  const int64_t columns = shape.back();
  const int64_t row_step = dense[axis];
  const int64_t column_step = strides.back();
  const int64_t bands = (rows + kTile - 1) / kTile;
  Shape planes = shape;
  planes[axis] = planes.back() = 1;
  parallel_for(element_count(planes) * bands, kTile * columns, [&](int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const Word* source = in + offset_of(item / bands, planes, strides);
      Word* target = out + offset_of(item / bands, planes, dense);
      const int64_t top = item % bands * kTile;
      for (int64_t left = 0; left < columns; left += kTile) {
        const int64_t right = std::min(left + kTile, columns);
        for (int64_t row = top; row < std::min(top + kTile, rows); ++row) {
          for (int64_t column = left; column < right; ++column) {
            target[row * row_step + column] = source[column * column_step + row];
          }
        }
      }
    }
  });
}

}  // namespace

int64_t offset_of(int64_t index, const Shape& shape, const Ints& strides) {
  int64_t offset = 0;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

Ints broadcast_strides(const Shape& shape, const Shape& target) {
  Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return chain(Ints(target.size() - shape.size()), strides);
}

void for_each_run(Shape shape, std::vector<Ints> strides,
                  const std::function<void(const Run&)>& work) {
  coalesce(shape, strides);
  const int64_t length = shape.back();
  const int64_t pieces = (length + kLongestRun - 1) / kLongestRun;
  shape.pop_back();
  const int64_t cost = 2 * std::min(length, kLongestRun) + 16;
  parallel_for(element_count(shape) * pieces, cost, [&](int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t row = item / pieces;
      const int64_t skipped = item % pieces * kLongestRun;
      Run run{row * length + skipped, std::min(kLongestRun, length - skipped)};
      for (size_t i = 0; i < strides.size(); ++i) {
        run.step[i] = strides[i].back();
        run.start[i] = offset_of(row, shape, strides[i]) + skipped * run.step[i];
      }
      work(run);
    }
  });
}

Tensor strided_copy(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset) {
  Tensor result(x.dtype(), shape);
  if (result.size() == 0) return result;
  Shape sizes = shape;
  std::vector<Ints> steps{strides};
  coalesce(sizes, steps);
  const int64_t dense = std::find(steps[0].begin(), steps[0].end(), 1) - steps[0].begin();
  with_word_type(x.dtype(), [&]<class Word>(Word) {
    const Word* in = x.data<Word>() + offset;
    Word* out = result.mutable_data<Word>();
    if (dense + 1 < std::ssize(sizes) && steps[0].back() != 0)
      return copy_tiled(in, out, sizes, steps[0], dense);
    for_each_run(sizes, steps, [&](const Run& run) {
      const Word* source = in + run.start[0];
      if (run.step[0] == 1) {
        std::copy_n(source, run.count, out + run.out);
      } else if (run.step[0] == 0) {
        std::fill_n(out + run.out, run.count, *source);
      } else {
        for (int64_t i = 0; i < run.count; ++i) out[run.out + i] = source[i * run.step[0]];
      }
    });
  });
  return result;
}

Tensor permuted(const Tensor& x, const Ints& perm) {
  if (perm == sorted(perm)) return x;
  return strided_copy(x, pick(x.shape(), perm), pick(strides_of(x.shape()), perm));
}

}  // namespace pippin
