#include "ops/linear.h"

#include "runtime/gemm.h"
#include "runtime/kernel.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

/// For each matrix of the result, which of the operand's goes into it.
Ints matrix_numbers(const Tensor& operand, const Shape& batch) {
  const Shape own = sublist(operand.shape(), 0, operand.rank() - 2);
  const Tensor numbers = Tensor::of(own, iota(0, element_count(own)));
  return strided_copy(numbers, batch, broadcast_strides(own, batch)).to_ints();
}

Tensor run_matmul(const MatMul& op, const Call& call) {
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const Tensor a = as<T>(call[0]);
    const Tensor b = as<T>(call[1]);
    Tensor c = Tensor::zeros(dtype_of<T>(), call.shape());
    Shape batch = sublist(c.shape(), 0, c.rank() - 2);
    GemmSize size{c.dim(c.rank() - 2), c.dim(c.rank() - 1),
                  a.dim(a.rank() - (op.transpose_a ? 2 : 1))};
    Ints from_a = matrix_numbers(a, batch);
    const Ints from_b = matrix_numbers(b, batch);
    if (b.rank() == 2 && !op.transpose_a) {  // All the rows meet one matrix.
      size.rows *= std::ssize(from_a);
      from_a = {0};
    }
    const int64_t cost = size.rows * size.columns * size.depth / 16;
    parallel_for(std::ssize(from_a), cost, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        gemm<T>(
            size,
            {a.data<T>() + from_a[i] * size.rows * size.depth, a.shape().back(), op.transpose_a},
            {b.data<T>() + from_b[i] * size.depth * size.columns, b.shape().back(), op.transpose_b},
            {c.mutable_data<T>() + i * size.rows * size.columns, size.columns}, call.portable);
      }
    });
    return c;
  });
}

Tensor run_linear(const Linear& /*op*/, const Call& call) {
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    const Tensor weight = as<T>(call[1]);
    const Tensor bias = call[2] ? as<T>(call[2]) : Tensor::zeros(dtype_of<T>(), {});
    Tensor y = strided_copy(bias, call.shape(), broadcast_strides(bias.shape(), call.shape()));
    const GemmSize size{y.size() / weight.dim(0), weight.dim(0), weight.dim(1)};
    gemm<T>(size, {x.data<T>(), size.depth}, {weight.data<T>(), size.depth, true},
            {y.mutable_data<T>(), size.columns}, call.portable);
    return y;
  });
}

}  // namespace

void add_linear_kernels(KernelTable& table) {
  table.add(run_matmul);
  table.add(run_linear);
}

}  // namespace pippin
