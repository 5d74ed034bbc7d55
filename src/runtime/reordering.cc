#include "runtime/reordering.h"

#include "base/lists.h"
#include "ops/index.h"
#include "ops/quantize.h"
#include "ops/shape.h"

namespace pippin {
namespace {

/// The old node again, for data that has been transposed by `perm`.
Values add_again(const Node& old, Values inputs, const Ints& perm) {
  const AxisMap axes = old.facts().axes;
  if (axes.per_axis_input) {
    Value& list = inputs[*axes.per_axis_input];
    Ints order;
    for (int64_t first = 0; first < list.dim(0).value(); first += std::ssize(perm)) {
      for (const int64_t axis : perm) order.push_back(first + axis);
    }
    list = gather(list, order, 0);
  }
  const Op moved = old.op.along(pick(inverse_permutation(perm), axes.worked));
  return inputs[0].builder().add_node(moved, inputs);
}

/// `with_rank` that keeps quantised weights so.
Value raised(Value x, int64_t rank) {
  if (x.rank() == rank || x.constant() != nullptr || !is_weight(x)) return with_rank(x, rank);
  Values parts = x.producer()->inputs;
  for (Value& part : parts) part = with_rank(part, rank);
  return x.builder().add_node(Dequantize{}, parts).front();
}

}  // namespace

bool moves_nothing(Value x, Ints perm) {
  if (!x.type().is_static()) return std::ranges::is_sorted(perm);
  std::erase_if(perm, [&](int64_t axis) { return x.dim(axis) == 1; });
  return std::ranges::is_sorted(perm);
}

Value permuted(Value x, const Ints& perm) {
  if (const auto* earlier = x.produced_by<Transpose>()) {
    return permuted(x.operand(0), pick(earlier->perm, perm));
  }
  return transpose_weight(x, perm);
}

Values data_of(const Node& node) {
  const size_t count = std::min(node.facts().axes.data_inputs, node.inputs.size());
  return sublist(node.inputs, 0, static_cast<int64_t>(count));
}

Ints dropped_axes(const Node& node) {
  const AxisMap axes = node.facts().axes;
  return axes.drops_worked ? axes.worked : Ints();
}

Ints restoring_permutation(const Node& node, const Ints& perm) {
  const Ints positions =
      pick(inverse_permutation(perm), other_axes(dropped_axes(node), std::ssize(perm)));
  const Ints ascending = sorted(positions);
  Ints restoring;
  for (const int64_t position : positions) {
    restoring.push_back(std::find(ascending.begin(), ascending.end(), position) -
                        ascending.begin());
  }
  return restoring;
}

Values bound_inputs(const Node& node) {
  const Values data = data_of(node);
  if (data.empty() || !node.output().type().is_ranked()) return {};
  const std::optional<size_t> list = node.facts().axes.per_axis_input;
  if (list && !node.input(*list).type().is_static()) return {};
  const int64_t rank = node.output().rank() + std::ssize(dropped_axes(node));
  Values bound;
  for (const Value input : data) {
    if (!input || is_weight(input)) continue;
    if (!input.type().is_ranked()) return {};
    if (input.rank() == rank) {
      bound.push_back(input);
    } else if (input.rank() > 1 || !input.type().is_static()) {
      return {};
    }
  }
  return rank > 1 ? bound : Values();
}

Value shape_before_transpose(const ShapeOf& op, Value x) {
  const auto* earlier = x.produced_by<Transpose>();
  if (earlier == nullptr) return x.builder().add(op, x);
  return gather(x.builder().add(op, x.operand(0)), earlier->perm, 0);
}

Values add_permuted(const Node& old, Values inputs, const Ints& perm) {
  const size_t data_count = data_of(old).size();
  for (Value& input : std::span(inputs).first(data_count)) {
    if (input && input.rank() > 0) input = permuted(raised(input, std::ssize(perm)), perm);
  }
  Values results = add_again(old, inputs, perm);
  for (Value& result : results) result = transpose(result, restoring_permutation(old, perm));
  return results;
}

}  // namespace pippin
