#include "runtime/strided.h"

#include "runtime/kernel.h"
#include "runtime/simd/tiles.h"

namespace pippin {
namespace {

constexpr int64_t kLongestRun = 1 << 14;
constexpr int64_t kFewElements = 256;
constexpr int64_t kShortestRun = 8;
constexpr int64_t kTile = 32;

/// Drops axes of size 1, and merges neighbours that every operand walks as one. One axis remains.
void coalesce(Shape& shape, std::vector<Ints>& strides) {
  Shape merged;
  std::vector<Ints> steps(strides.size());
  merged.reserve(shape.size() + 1);
  for (Ints& own : steps) own.reserve(shape.size() + 1);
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
  if (merged.empty()) {
    merged.push_back(1);
    for (Ints& own : steps) own.push_back(0);
  }
  shape = std::move(merged);
  strides = std::move(steps);
}

/// For so few elements that working out a better order would take longer. Gives the end of `out`.
template <class Word>
Word* copy_in_order(const Word* in, Word* out, std::span<const int64_t> shape,
                    std::span<const int64_t> strides) {
  const int64_t count = shape[0];
  const int64_t stride = strides[0];
  if (all_equal(shape.subspan(1), 1)) {
    for (int64_t i = 0; i < count; ++i) out[i] = in[i * stride];
    return out + count;
  }
  for (int64_t i = 0; i < count; ++i)
    out = copy_in_order(in + i * stride, out, shape.subspan(1), strides.subspan(1));
  return out;
}

/// A matrix of a source, and the dense rows that it is copied to.
template <class Word>
struct Block {
  const Word* in;
  Word* out;
  int64_t rows;
  int64_t columns;
  int64_t down;    ///< In the source.
  int64_t across;  ///< In the source.
  int64_t pitch;   ///< Of the target's rows.
};

/// Takes four columns at a time, and leaves the rest.
void transpose_in_vectors(Block<uint32_t>& block) {
  const auto* in = reinterpret_cast<const float*>(block.in);
  auto* out = reinterpret_cast<float*>(block.out);
  const int64_t across = block.across;
  const int64_t done = block.columns / 4 * 4;
  for (int64_t column = 0; column < done; column += 4, in += 4 * across) {
    simd::interleave({in, in + across, in + 2 * across, in + 3 * across}, block.rows, out + column,
                     block.pitch);
  }
  block.columns -= done;
  if (block.columns == 0) return;
  block.in += done * across;
  block.out += done;
}

template <class Word>
void copy_block(Block<Word> block) {
  if constexpr (sizeof(Word) == sizeof(float)) {
    if (block.down == 1 && block.across > 1 && block.rows >= 4) transpose_in_vectors(block);
  }
  const auto [in, out, rows, columns, down, across, pitch] = block;
  if (columns < kShortestRun && columns < rows) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row)
        out[row * pitch + column] = in[row * down + column * across];
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const Word* source = in + row * down;
    Word* target = out + row * pitch;
    if (across == 1) {
      std::copy_n(source, columns, target);
    } else if (across == 0) {
      std::fill_n(target, columns, *source);
    } else {
      for (int64_t column = 0; column < columns; ++column) target[column] = source[column * across];
    }
  }
}

/// Copies a block of two axes at a time: the last, and the one along which the source is dense or
/// else the one before. A transpose goes in tiles, which keep its reads and writes in cache.
template <class Word>
void copy_blocks(const Word* in, Word* out, const Shape& shape, const Ints& strides) {
  const int64_t last = std::ssize(shape) - 1;
  const int64_t unit = std::find(strides.begin(), strides.end(), 1) - strides.begin();
  const bool transposes = unit < last && strides[last] != 0 && strides[last] != 1;
  const int64_t axis = transposes ? unit : last - 1;
  const Ints dense = strides_of(shape);
  const int64_t rows = shape[axis];
  const int64_t columns = shape[last];
  const int64_t width = std::min(columns, transposes ? 8 * kTile : kLongestRun);
  const int64_t height =
      std::min(rows, std::max<int64_t>(kTile * kTile / width, transposes ? 8 : 1));
  const int64_t bands = (rows + height - 1) / height;
  Shape planes = shape;
  planes[axis] = planes[last] = 1;
  parallel_for(element_count(planes) * bands, height * columns, [&](int64_t first, int64_t end) {
    for (int64_t item = first; item < end; ++item) {
      const int64_t top = item % bands * height;
      const Word* source = in + offset_of(item / bands, planes, strides) + top * strides[axis];
      Word* target = out + offset_of(item / bands, planes, dense) + top * dense[axis];
      for (int64_t left = 0; left < columns; left += width) {
        copy_block<Word>({source + left * strides[last], target + left,
                          std::min(height, rows - top), std::min(width, columns - left),
                          strides[axis], strides[last], dense[axis]});
      }
    }
  });
}

}  // namespace

int64_t offset_of(int64_t index, const Shape& shape, const Ints& strides) {
  int64_t offset = 0;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0 && index > 0; --axis) {
    if (shape[axis] == 1) continue;
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

Ints broadcast_strides(const Shape& shape, const Shape& target) {
  Ints strides(target.size());
  int64_t stride = 1;
  for (size_t i = 1; i <= shape.size(); ++i) {
    const int64_t size = shape[shape.size() - i];
    if (size != 1) strides.at(target.size() - i) = stride;
    stride *= size;
  }
  return strides;
}

void for_each_run(Shape shape, std::vector<Ints> strides,
                  const std::function<void(const Run&)>& work) {
  coalesce(shape, strides);
  const int64_t length = shape.back();
  const int64_t pieces = (length + kLongestRun - 1) / kLongestRun;
  shape.pop_back();
  const int64_t cost = 2 * std::min(length, kLongestRun) + 16;
  parallel_for(element_count(shape) * pieces, cost, [&](int64_t first, int64_t last) {
    const int64_t rows = shape.empty() ? 1 : shape.back();
    Run run;
    for (size_t i = 0; i < strides.size(); ++i) run.step[i] = strides[i].back();
    for (int64_t item = first, left = 0; item < last; ++item, --left) {
      if (left > 0) {  // The next row along the same axis, which takes no division.
        run.out += length;
        for (size_t i = 0; i < strides.size(); ++i) run.start[i] += strides[i][shape.size() - 1];
      } else {
        const int64_t row = item / pieces;
        const int64_t skipped = item % pieces * kLongestRun;
        left = pieces == 1 ? rows - row % rows : 1;
        run.out = row * length + skipped;
        run.count = std::min(kLongestRun, length - skipped);
        for (size_t i = 0; i < strides.size(); ++i)
          run.start[i] = offset_of(row, shape, strides[i]) + skipped * run.step[i];
      }
      work(run);
    }
  });
}

void for_each_broadcast_run(const Shape& shape, std::initializer_list<const Tensor*> operands,
                            const std::function<void(const Run&)>& work) {
  Run whole{.count = element_count(shape)};
  const auto is_whole = [&](const Tensor* x) { return x->size() == whole.count || x->size() == 1; };
  if (whole.count <= kLongestRun && std::ranges::all_of(operands, is_whole)) {
    std::ranges::transform(operands, whole.step.begin(),
                           [](const Tensor* x) { return x->size() > 1; });
    return work(whole);
  }
  std::vector<Ints> strides;
  strides.reserve(operands.size());
  for (const Tensor* operand : operands)
    strides.push_back(broadcast_strides(operand->shape(), shape));
  for_each_run(shape, std::move(strides), work);
}

Tensor strided_copy(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset) {
  Tensor result(x.dtype(), shape);
  if (result.size() == 0) return result;
  if (result.size() <= kFewElements && result.rank() > 0) {
    with_word_type(x.dtype(), [&]<class Word>(Word) {
      copy_in_order<Word>(x.data<Word>() + offset, result.mutable_data<Word>(), shape, strides);
    });
    return result;
  }
  Shape sizes = shape;
  std::vector<Ints> steps{strides};
  coalesce(sizes, steps);
  if (sizes.size() == 1) {
    sizes.insert(sizes.begin(), 1);
    steps[0].insert(steps[0].begin(), 0);
  }
  with_word_type(x.dtype(), [&]<class Word>(Word) {
    copy_blocks(x.data<Word>() + offset, result.mutable_data<Word>(), sizes, steps[0]);
  });
  return result;
}

Tensor permuted(const Tensor& x, const Ints& perm) {
  if (std::ranges::is_sorted(perm)) return x;
  return strided_copy(x, pick(x.shape(), perm), pick(strides_of(x.shape()), perm));
}

}  // namespace pippin
