#include "ops/linear.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {

Facts MatMul::facts(const Node& node) const {
  const Dim& depth = node.input(0).dim(transpose_a ? -2 : -1);
  return {.axes = AxisMap::fixed(),
          .work = {chain(node.output().shape(), {depth})},
          .scaling = Scaling::kProduct};
}

Type MatMul::infer(Value a, Value b) const {
  require_number(a);
  require_same_dtype(a, b);
  require(a.rank() >= 2 && b.rank() >= 2 &&
              may_equal(a.dim(transpose_a ? -2 : -1), b.dim(transpose_b ? -1 : -2)),
          "cannot multiply {} by {}", a.type(), b.type());
  const Dims batch =
      broadcast(sublist(a.shape(), 0, a.rank() - 2), sublist(b.shape(), 0, b.rank() - 2));
  return {a.dtype(), chain(batch, {a.dim(transpose_a ? -1 : -2), b.dim(transpose_b ? -2 : -1)})};
}

Value MatMul::decompose(Value a, Value b) const {
  const Value rows = unsqueeze(transpose_a ? swap_axes(a, -1, -2) : a, {-2});
  const Value columns = unsqueeze(transpose_b ? b : swap_axes(b, -1, -2), {-3});
  return reduce_sum(rows * columns, {-1});
}

Facts Linear::facts(const Node& node) const {
  const Value y = node.output();
  return {.axes = AxisMap::fixed(),
          .work = {chain(y.shape(), {node.input(1).dim(1)})},
          .weights = 1,
          .affine = AffineTail{1, y.rank() - 1, y.rank()},
          .scaling = Scaling::kProduct};
}

Type Linear::infer(Value x, Value weight, Value bias) const {
  require_number(x);
  require_rank(weight, 2, "weights");
  require_same_dtype(x, weight);
  require_same_dtype(x, bias);
  require_shape(weight, {weight.dim(0), x.dim(-1)}, "weights");
  require_shape(bias, {weight.dim(0)}, "a bias");
  return {x.dtype(), chain(sublist(x.shape(), 0, x.rank() - 1), {weight.dim(0)})};
}

Value Linear::decompose(Value x, Value weight, Value bias) const {
  const Value product = matmul_transposed(with_rank(x, 2), weight);
  return add_if_given(x.rank() == 1 ? squeeze(product, {0}) : product, bias);
}

Value matmul(Value a, Value b) {
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply {} by {}", a.type(), b.type());
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  return a.builder().add(MatMul{}, a, b);
}

Value matmul_transposed(Value a, Value b) {
  return a.builder().add(MatMul{.transpose_b = true}, a, b);
}

// Gaussian elimination with partial pivoting. Each step leaves a matrix one size smaller.
Value determinant(Value x) {
  constexpr int64_t kLargest = 256;
  require_float(x);
  require(x.rank() >= 2 && may_equal(x.dim(-1), x.dim(-2)), "expects square matrices, got {}",
          x.type());
  Builder& b = x.builder();
  const Dims batch = sublist(x.shape(), 0, x.rank() - 2);
  const int64_t size = x.dim(-1).value();
  refuse_unless(size <= kLargest, "matrices above {0} by {0} are not supported", kLargest);
  Value rest = merge_axes(x, 0, x.rank() - 2);
  Value result = full(b, {rest.dim(0), 1}, 1, x.dtype());
  for (int64_t n = size; n > 1; --n) {
    const Value best = arg_max(abs(take(rest, 2, 0)), 1, kKeepDims);
    const Value order = select(equal(arange(b, n), best), 0, arange(b, n));
    const Value pivot_row = b.add(Gather{1, 1, false}, rest, best);
    const Value others = b.add(Gather{1, 1, false}, rest, slice(order, 1, 1, n));
    const Value pivot = slice(pivot_row, 2, 0, 1);
    const Value factors = slice(others, 2, 0, 1) / select(equal(pivot, 0), 1, pivot);
    rest = slice(others - factors * pivot_row, 2, 1, n);
    result = select(equal(best, 0), result, -result) * squeeze(pivot, {2});
  }
  return reshape(size > 0 ? result * squeeze(rest, {2}) : result, batch);
}

}  // namespace pippin
