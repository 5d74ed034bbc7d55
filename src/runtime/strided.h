// Walking tensors whose elements are not next to each other.
#pragma once

#include <array>
#include <functional>

#include "base/tensor.h"

namespace pippin {

/// Where the element lies that is number `index` of `shape`, counted row by row.
int64_t offset_of(int64_t index, const Shape& shape, const Ints& strides);

/// The strides with which a tensor of `shape` is read as if it were broadcast to `target`.
Ints broadcast_strides(const Shape& shape, const Shape& target);

/// Neighbouring elements of a dense result, and where up to three operands hold their part of it.
struct Run {
  int64_t out = 0;
  int64_t count = 0;
  std::array<int64_t, 3> start = {};
  std::array<int64_t, 3> step = {};
};

/// Covers a result of `shape` with runs that are as long as the operands' strides allow, on all
/// cores.
void for_each_run(Shape shape, std::vector<Ints> strides,
                  const std::function<void(const Run&)>& work);

/// The same for operands that broadcast to `shape`.
void for_each_broadcast_run(const Shape& shape, std::initializer_list<const Tensor*> operands,
                            const std::function<void(const Run&)>& work);

/// result[i, j, ...] = elements of x at offset + i * strides[0] + j * strides[1] + ...
Tensor strided_copy(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset = 0);

Tensor permuted(const Tensor& x, const Ints& perm);

}  // namespace pippin
