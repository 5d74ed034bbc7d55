#include "ops/index.h"

#include <map>

#include "ops/transformer.h"
#include "runtime/arithmetic.h"
#include "runtime/kernel.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

int64_t checked_index(int64_t index, int64_t size, bool wraps) {
  if (index >= size || index < (wraps ? -size : 0)) {
    fail("index {} is out of range for an axis of size {}", index, size);
  }
  return index < 0 ? index + size : index;
}

/// Positions in a tensor: runs of `length` elements from each of `starts`.
struct Positions {
  Ints starts;
  int64_t length;
};

Positions element_positions(const Tensor& x, const Tensor& indices, int64_t axis, bool wraps) {
  const Ints strides = strides_of(x.shape());
  Ints starts = indices.to_ints();
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t offset = checked_index(starts[i], x.dim(axis), wraps) * strides[axis];
    for (int64_t other = x.rank() - 1, rest = i; other >= 0; rest /= indices.dim(other--)) {
      if (other != axis) offset += rest % indices.dim(other) * strides[other];
    }
    starts[i] = offset;
  }
  return {starts, 1};
}

Positions coordinate_positions(const Tensor& x, const Tensor& indices, int64_t batch_dims,
                               bool wraps) {
  const int64_t depth = indices.shape().back();
  const Around data(x.shape(), batch_dims, batch_dims + depth);
  const Around lookups(indices.shape(), batch_dims, indices.rank() - 1);
  const Ints coordinates = indices.to_ints();
  Ints starts;
  for (int64_t i = 0; i < lookups.outer * lookups.length; ++i) {
    int64_t offset = i / lookups.length;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t size = x.dim(batch_dims + k);
      offset = offset * size + checked_index(coordinates[i * depth + k], size, wraps);
    }
    starts.push_back(offset * data.inner);
  }
  return {starts, data.inner};
}

Tensor collect(const Tensor& x, const Positions& positions, const Shape& shape) {
  Tensor result(x.dtype(), shape);
  with_word_type(x.dtype(), [&]<class Word>(Word) {
    Word* out = result.mutable_data<Word>();
    for (const int64_t start : positions.starts) {
      out = std::copy_n(x.data<Word>() + start, positions.length, out);
    }
  });
  return result;
}

template <class T, class Combine>
Tensor deposit(Tensor result, const Positions& positions, const Tensor& updates, Combine combine) {
  T* out = result.mutable_data<T>();
  const T* next = updates.data<T>();
  for (const int64_t start : positions.starts) {
    for (int64_t i = start; i < start + positions.length; ++i) out[i] = combine(out[i], *next++);
  }
  return result;
}

Tensor scatter(const Call& call, const Positions& positions, ScatterMode mode) {
  const Tensor x = call.first_input_as(call[0].shape());
  const Tensor& updates = call[2];
  if (mode == ScatterMode::kReplace) {
    return with_word_type(x.dtype(), [&]<class Word>(Word) {
      return deposit<Word>(x, positions, updates, [](Word, Word update) { return update; });
    });
  }
  return with_compute_type(x.dtype(), [&]<class T>(T) {
    return deposit<T>(as<T>(x), positions, as<T>(updates), [mode](T old, T update) {
      if (mode == ScatterMode::kAdd) return scalar::kAdd(old, update);
      if (mode == ScatterMode::kMul) return scalar::kMul(old, update);
      return mode == ScatterMode::kMin ? scalar::kMin(old, update) : scalar::kMax(old, update);
    });
  });
}

Tensor run_gather(const Gather& op, const Call& call) {
  const Tensor& x = call[0];
  const Around data(x.shape(), op.axis);
  const int64_t batches = element_count(sublist(x.shape(), 0, op.batch_dims));
  const int64_t count = call[1].size() / batches;
  Ints indices = call[1].to_ints();
  for (int64_t& index : indices) index = checked_index(index, data.length, op.wraps);
  Tensor result(x.dtype(), call.shape());
  with_word_type(x.dtype(), [&]<class Word>(Word) {
    parallel_for(data.outer, count * data.inner, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const int64_t* index = indices.data() + row / (data.outer / batches) * count;
        const Word* in = x.data<Word>() + row * data.length * data.inner;
        Word* out = result.mutable_data<Word>() + row * count * data.inner;
        if (data.inner == 1) {
          std::transform(index, index + count, out, [in](int64_t i) { return in[i]; });
          continue;
        }
        for (int64_t i = 0; i < count; ++i) {
          out = std::copy_n(in + index[i] * data.inner, data.inner, out);
        }
      }
    });
  });
  return result;
}

Tensor run_gather_elements(const GatherElements& op, const Call& call) {
  return collect(call[0], element_positions(call[0], call[1], op.axis, op.wraps), call.shape());
}

Tensor run_gather_nd(const GatherNd& op, const Call& call) {
  return collect(call[0], coordinate_positions(call[0], call[1], op.batch_dims, op.wraps),
                 call.shape());
}

Tensor run_scatter_elements(const ScatterElements& op, const Call& call) {
  return scatter(call, element_positions(call[0], call[1], op.axis, op.wraps), op.mode);
}

Tensor run_scatter_nd(const ScatterNd& op, const Call& call) {
  return scatter(call, coordinate_positions(call[0], call[1], 0, op.wraps), op.mode);
}

Tensor run_slice_update(const SliceUpdate& /*op*/, const Call& call) {
  const Tensor& update = call[1];
  const Ints starts = call[2].to_ints();
  const Ints ends = call[3].to_ints();
  Tensor result = call.first_input_as(call[0].shape());
  if (update.size() == 0) return result;
  const Ints strides = strides_of(result.shape());
  int64_t corner = 0;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    require(0 <= starts[axis] && starts[axis] <= result.dim(axis) - update.dim(axis),
            "an update {} at {} does not fit in {}", update.shape(), starts, result.shape());
    require(ends[axis] - starts[axis] == update.dim(axis),
            "an update {} does not suit the box from {} to {}", update.shape(), starts, ends);
    corner += starts[axis] * strides[axis];
  }
  with_word_type(result.dtype(), [&]<class Word>(Word) {
    for_each_run(update.shape(), {strides}, [&](const Run& run) {
      Word* out = result.mutable_data<Word>() + corner + run.start[0];
      for (int64_t i = 0; i < run.count; ++i)
        out[i * run.step[0]] = update.data<Word>()[run.out + i];
    });
  });
  return result;
}

Tensors run_top_k(const TopK& op, const Call& call) {
  const Around in(call[0].shape(), op.axis);
  const Around out(call.shape(), op.axis);
  Tensor positions(DType::kInt64, call.shape());
  with_compute_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    parallel_for(in.lines(), 8 * in.length, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const T* values = x.data<T>() + in.start(line);
        Ints order = iota(0, in.length);
        std::partial_sort(order.begin(), order.begin() + out.length, order.end(),
                          [&](int64_t i, int64_t j) {
                            if (scalar::kLess(values[i * in.inner], values[j * in.inner]))
                              return !op.largest;
                            if (scalar::kLess(values[j * in.inner], values[i * in.inner]))
                              return op.largest;
                            return i < j;
                          });
        int64_t* chosen = positions.mutable_data<int64_t>() + out.start(line);
        for (int64_t i = 0; i < out.length; ++i) chosen[i * out.inner] = order[i];
      }
    });
  });
  const Positions sources = element_positions(call[0], positions, op.axis, /*wraps=*/false);
  return {collect(call[0], sources, call.shape()), positions};
}

Tensor run_non_zero(const NonZero& /*op*/, const Call& call) {
  const Tensor set = call[0].cast(DType::kBool);
  const Ints strides = strides_of(set.shape());
  Ints coordinates;
  int64_t count = 0;
  for (int64_t i = 0; i < set.size(); ++i) {
    if (set.data<uint8_t>()[i] == 0) continue;
    ++count;
    for (int64_t axis = 0; axis < set.rank(); ++axis) {
      coordinates.push_back(i / strides[axis] % set.dim(axis));
    }
  }
  return Tensor::of({count, set.rank()}, coordinates);
}

/// Numbers that are ordered as the elements are.
template <class T>
Ints ranks_of(const std::vector<T>& elements, bool (*precedes)(T, T)) {
  std::vector<T> ordered = elements;
  std::sort(ordered.begin(), ordered.end(), precedes);
  Ints ranks;
  for (const T& element : elements) {
    ranks.push_back(std::lower_bound(ordered.begin(), ordered.end(), element, precedes) -
                    ordered.begin());
  }
  return ranks;
}

Ints ranks_of(const Tensor& x) {
  if (x.dtype() != DType::kString) {
    return with_compute_type(
        x.dtype(), [&]<class T>(T) { return ranks_of<T>(x.to_vector<T>(), scalar::kLess); });
  }
  const std::vector<std::string> strings = x.to_strings();
  const auto precedes = [](std::string_view a, std::string_view b) { return a < b; };
  return ranks_of<std::string_view>({strings.begin(), strings.end()}, precedes);
}

Tensors run_unique_rows(const UniqueRows& op, const Call& call) {
  const Ints ranks = ranks_of(call[0]);
  const int64_t width = call[0].dim(1);
  std::map<Ints, Ints> rows_by_value;
  for (int64_t row = 0; row < call[0].dim(0); ++row) {
    rows_by_value[sublist(ranks, row * width, (row + 1) * width)].push_back(row);
  }
  std::vector<Ints> groups;
  groups.reserve(rows_by_value.size());
  for (const auto& [value, rows] : rows_by_value) groups.push_back(rows);
  if (!op.sorted) std::sort(groups.begin(), groups.end());
  Ints firsts;
  Ints counts;
  Ints group_of(call[0].dim(0));
  for (const Ints& rows : groups) {
    for (const int64_t row : rows) group_of[row] = std::ssize(firsts);
    firsts.push_back(rows.front());
    counts.push_back(std::ssize(rows));
  }
  return {Tensor::vector(firsts), Tensor::vector(group_of), Tensor::vector(counts)};
}

}  // namespace

void add_index_kernels(KernelTable& table) {
  table.add(run_gather);
  table.add(run_gather_elements);
  table.add(run_gather_nd);
  table.add(run_scatter_elements);
  table.add(run_scatter_nd);
  table.add(run_slice_update);
  table.add(run_top_k);
  table.add(run_non_zero);
  table.add(run_unique_rows);
}

}  // namespace pippin
