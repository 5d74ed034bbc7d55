#include "ops/remedies_arithmetic.h"

#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin {

Values floor_from_truncation(const Node& node) {
  const Value x = node.input(0);
  const Value y = node.input(1);
  const Value quotient = x / y;
  const Value rounded_up = not_equal(quotient * y, x) & not_equal(less(x, 0), less(y, 0));
  return {quotient - cast(rounded_up, x.dtype())};
}

Values round_from_floor(const Node& node) {
  const Value below = floor(node.input(0));
  const Value rest = node.input(0) - below;
  const Value is_odd = less(floor(below / 2) * 2, below);
  return {below + cast(greater(rest, 0.5) | (is_odd & ~less(rest, 0.5)), below.dtype())};
}

Values by_selection(const Node& node) {
  const Value x = node.input(0);
  const auto* op = node.as<Binary>();
  if (op == nullptr) return {select(less(x, 0), -x, x)};
  const Value y = node.input(1);
  return {select(op->kind == Binary::Kind::kMin ? less(y, x) : greater(y, x), y, x)};
}

Values without_broadcasting(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) input = expand(input, node.output().shape());
  return node.builder().add_node(node.op, inputs);
}

Values product_by_halving(const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  Value x = node.input(0);
  if (x.size() == 0) return {full(node.builder(), node.output().shape(), 1, x.dtype())};
  for (const int64_t axis : op.axes) {
    for (int64_t size = x.dim(axis).value(); size > 1; size = x.dim(axis).value()) {
      const int64_t half = size / 2;
      const Value pairs = slice(x, axis, 0, half) * slice(x, axis, half, 2 * half);
      x = size % 2 == 0 ? pairs : concat({pairs, slice(x, axis, size - 1, size)}, axis);
    }
  }
  return {op.keep_dims ? x : squeeze(x, op.axes)};
}

Values sums_by_doubling(const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  Value sums = node.input(0);
  const int64_t size = sums.dim(op.axis).value();
  const auto delayed = [&](Value x, int64_t indices) {
    Dims margin = x.shape();
    margin[op.axis] = indices;
    const Value zeros = full(node.builder(), margin, 0, x.dtype());
    if (op.reverse) return concat({slice(x, op.axis, indices, size), zeros}, op.axis);
    return concat({zeros, slice(x, op.axis, 0, size - indices)}, op.axis);
  };
  for (int64_t indices = 1; indices < size; indices *= 2) sums = sums + delayed(sums, indices);
  return {op.exclusive ? delayed(sums, 1) : sums};
}

}  // namespace pippin
