// Ops on tensors of many axes, as ops on views with few.
#include "base/lists.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/remedies.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

using Groups = std::vector<Ints>;

/// [the axes before `first`, those up to `last`, the rest]
Value three_axes(Value x, int64_t first, int64_t last) {
  const Dims& shape = x.shape();
  return reshape(x, {product(sublist(shape, 0, first)), product(sublist(shape, first, last)),
                     product(sublist(shape, last))});
}

Value around(Value x, int64_t axis) { return three_axes(x, axis, axis + 1); }

/// Undoes `around(x, axis)` for a result whose middle size may have changed.
Value restored(Value view, Value x, int64_t axis) {
  Dims shape = x.shape();
  shape[axis] = view.dim(1);
  return reshape(view, shape);
}

Dims grouped(const Dims& shape, const Groups& groups) {
  Dims merged;
  for (const Ints& axes : groups) merged.push_back(product(pick(shape, axes)));
  return merged;
}

/// Runs of axes along which each of `shapes` either spans `whole` or is repeated.
Groups broadcast_groups(const std::vector<Dims>& shapes, const Dims& whole) {
  Groups groups;
  std::optional<std::vector<bool>> previous;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    if (whole[axis] == 1) continue;
    std::optional<std::vector<bool>> spans{std::in_place};
    for (const Dims& shape : shapes) {
      if (spans) spans->push_back(shape[axis] != 1);
      if (shape[axis] != 1 && shape[axis] != whole[axis]) spans.reset();  // Known only at run time.
    }
    if (!spans || spans != previous) groups.emplace_back();
    groups.back().push_back(axis);
    previous = spans;
  }
  return groups;
}

/// For an op that broadcasts its inputs along all but their last `kept` axes.
Value lower_broadcast(const Node& node, int64_t kept, int64_t most) {
  const Value y = node.output();
  const Dims whole = sublist(y.shape(), 0, y.rank() - kept);
  Values inputs = node.inputs;
  std::vector<Dims> shapes;
  for (Value& input : inputs) {
    input = with_rank(input, y.rank());
    shapes.push_back(sublist(input.shape(), 0, y.rank() - kept));
  }
  const Groups groups = broadcast_groups(shapes, whole);
  const bool few_enough = std::ssize(groups) + kept <= most;
  for (Value& input : inputs) {
    const Dims own = sublist(input.shape(), y.rank() - kept);
    input = few_enough ? reshape(input, chain(grouped(input.shape(), groups), own))
                       : reshape(expand(input, chain(whole, own)), chain({product(whole)}, own));
  }
  return reshape(node.builder().add_node(node.op, inputs).front(), y.shape());
}

Value lower_transpose(Value x, const Ints& perm, int64_t most) {
  const Dims shape = pick(x.shape(), perm);
  Groups runs;  // Of axes that stay neighbours, in the result's order.
  const auto follows = [&](int64_t earlier, int64_t axis) {
    return earlier < axis && all_equal(sublist(x.shape(), earlier + 1, axis), 1);
  };
  for (const int64_t axis : perm) {
    if (x.dim(axis) == 1) continue;
    if (runs.empty() || !follows(runs.back().back(), axis)) runs.emplace_back();
    runs.back().push_back(axis);
  }
  Groups in_order = runs;
  std::sort(in_order.begin(), in_order.end());
  Ints order;
  for (const Ints& run : runs) {
    order.push_back(std::find(in_order.begin(), in_order.end(), run) - in_order.begin());
  }
  Value view = reshape(x, grouped(x.shape(), in_order));
  if (view.rank() <= most) return reshape(transpose(view, order), shape);

  // Brings the first misplaced axis to its place, and leaves the others for the next round.
  int64_t position = 0;
  while (order[position] == position) ++position;
  const int64_t axis = order[position];
  const Ints step =
      chain(iota(0, position), {axis}, other_axes(chain(iota(0, position), {axis}), view.rank()));
  const Groups blocks{iota(0, position), iota(position, axis), {axis}, iota(axis + 1, view.rank())};
  const Value moved = transpose(reshape(view, grouped(view.shape(), blocks)), {0, 2, 1, 3});
  view = reshape(moved, pick(view.shape(), step));
  return reshape(transpose(view, pick(inverse_permutation(step), order)), shape);
}

Value entry(Value list, int64_t index) {
  return cast(slice(list, 0, index, index + 1), DType::kInt64);
}

/// For an op that works along one axis alone.
Values lower_along_axis(const Node& node, const AxisMap& axes) {
  const int64_t axis = axes.worked.front();
  Values inputs = node.inputs;
  for (size_t i = 0; i < std::min(axes.data_inputs, inputs.size()); ++i) {
    inputs[i] = around(inputs[i], axis);
  }
  Values results = node.builder().add_node(node.op.along({1}), inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = axes.drops_worked ? reshape(results[i], node.output(i).shape())
                                   : restored(results[i], node.input(0), axis);
  }
  return results;
}

}  // namespace

Value MatMul::in_fewer_axes(const Node& node, int64_t most) const {
  return lower_broadcast(node, 2, most);
}

Value Linear::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  const Value rows = flatten_2d(node.input(0), node.input(0).rank() - 1);
  return reshape(linear(rows, node.input(1), node.input(2)), node.output().shape());
}

Value Transpose::in_fewer_axes(const Node& node, int64_t most) const {
  return lower_transpose(node.input(0), perm, most);
}

Value Reduce::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  const Value x = node.input(0);
  const Value rows = transpose(x, chain(other_axes(axes, x.rank()), axes));
  const bool adjacent = axes == iota(axes.front(), axes.back() + 1);
  const Value view = adjacent ? three_axes(x, axes.front(), axes.back() + 1)
                              : flatten_2d(rows, x.rank() - std::ssize(axes));
  return reshape(reduce(kind, view, {1}), node.output().shape());
}

Value Slice::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  Value x = node.input(0);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Value part = x.builder().add(Slice{{1}, {steps[i]}}, around(x, axes[i]),
                                       entry(node.input(1), i), entry(node.input(2), i));
    x = restored(part, x, axes[i]);
  }
  return x;
}

Value Tile::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  Builder& b = node.builder();
  Value x = node.input(0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value count = entry(node.input(1), axis);
    if (count.scalar() == 1.0) continue;
    const Value counts = concat({b.ints({1}), count, b.ints({1})}, 0);
    x = restored(b.add(*this, around(x, axis), counts), x, axis);
  }
  return x;
}

Value Pad::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  Builder& b = node.builder();
  Value x = node.input(0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value before = entry(node.input(1), axis);
    const Value after = entry(node.input(1), x.rank() + axis);
    if (before.scalar() == 0.0 && after.scalar() == 0.0) continue;
    const Value amounts = concat({b.ints({0}), before, b.ints({0, 0}), after, b.ints({0})}, 0);
    x = restored(b.add(*this, around(x, axis), amounts, node.input(2)), x, axis);
  }
  return x;
}

Value Gather::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  if (batch_dims != 0) return {};
  const Value picked =
      node.builder().add(Gather{1, 0, wraps}, around(node.input(0), axis), flatten(node.input(1)));
  return reshape(picked, node.output().shape());
}

Values ScatterNd::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  return scatter_of_rows(node);
}

Value ShapeOf::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  return cast(sizes(node.builder(), node.input(0).shape()), dtype);
}

Value Random::in_fewer_axes(const Node& node, int64_t /*most*/) const {
  const Dims& shape = node.output().shape();
  return reshape(node.builder().add(*this, sizes(node.builder(), {product(shape)})), shape);
}

Values with_lower_rank(const Node& node, int64_t rank) {
  if (Values own = node.op.in_fewer_axes(node, rank); !own.empty()) return own;
  if (node.op.has(kElementwise)) return {lower_broadcast(node, 0, rank)};
  const AxisMap axes = node.facts().axes;
  return axes.worked.size() == 1 ? lower_along_axis(node, axes) : node.op.decompose(node);
}

}  // namespace pippin
