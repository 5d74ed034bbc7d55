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

/// The matrix of this number in a stack of them.
template <class T>
Matrix<const T> matrix_of(const Tensor& stack, int64_t number = 0) {
  const int64_t columns = stack.shape().back();
  return {stack.data<T>() + number * stack.dim(stack.rank() - 2) * columns, columns};
}

Tensor run_matmul(const MatMul& op, const Call& call) {
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const Tensor a = as<T>(call[0]);
    const Tensor b = as<T>(call[1]);
    Tensor c(dtype_of<T>(), call.shape());
    const Shape batch = sublist(c.shape(), 0, c.rank() - 2);
    int64_t rows = c.dim(c.rank() - 2);
    const int64_t columns = c.dim(c.rank() - 1);
    const int64_t depth = a.dim(a.rank() - (op.transpose_a ? 2 : 1));
    Ints from_a = matrix_numbers(a, batch);
    const Ints from_b = matrix_numbers(b, batch);
    if (b.rank() == 2 && !op.transpose_a) {  // All the rows meet one matrix.
      rows *= std::ssize(from_a);
      from_a = {0};
    }
    parallel_for(std::ssize(from_a), rows * columns * depth / 16, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        gemm<T>({.rows = rows,
                 .columns = columns,
                 .depth = depth,
                 .a = matrix_of<T>(a, from_a[i]).transposed(op.transpose_a),
                 .b = matrix_of<T>(b, from_b[i]).transposed(op.transpose_b),
                 .c = {c.mutable_data<T>() + i * rows * columns, columns}},
                call.portable);
      }
    });
    return c;
  });
}

Tensor run_linear(const Linear& /*op*/, const Call& call) {
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    const Tensor weight = as<T>(call[1]);
    const Tensor bias = bias_or_zeros<T>(call[2], weight.dim(0));
    Tensor y(dtype_of<T>(), call.shape());
    gemm<T>({.rows = y.size() / weight.dim(0),
             .columns = weight.dim(0),
             .depth = weight.dim(1),
             .a = {x.data<T>(), weight.dim(1)},
             .b = matrix_of<T>(weight).transposed(),
             .c = {y.mutable_data<T>(), weight.dim(0)},
             .bias = {bias.data<T>(), 0}},
            call.portable);
    return y;
  });
}

}  // namespace

void add_linear_kernels(KernelTable& table) {
  table.add(run_matmul);
  table.add(run_linear);
}

}  // namespace pippin
