// Ops on tensors of many axes, as ops on views with few.
#include "base/lists.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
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
  int64_t place = 0;
  while (order[place] == place) ++place;
  const int64_t axis = order[place];
  const Ints step =
      chain(iota(0, place), {axis}, other_axes(chain(iota(0, place), {axis}), view.rank()));
  const Groups blocks{iota(0, place), iota(place, axis), {axis}, iota(axis + 1, view.rank())};
  const Value moved = transpose(reshape(view, grouped(view.shape(), blocks)), {0, 2, 1, 3});
  view = reshape(moved, pick(view.shape(), step));
  return reshape(transpose(view, pick(inverse_permutation(step), order)), shape);
}

Value lower_reduce(const Reduce& op, Value x, const Dims& shape) {
  const Value rows = transpose(x, chain(other_axes(op.axes, x.rank()), op.axes));
  const bool adjacent = op.axes == iota(op.axes.front(), op.axes.back() + 1);
  const Value view = adjacent ? three_axes(x, op.axes.front(), op.axes.back() + 1)
                              : flatten_2d(rows, x.rank() - std::ssize(op.axes));
  return reshape(reduce(op.kind, view, {1}), shape);
}

Value entry(Value list, int64_t index) {
  return cast(slice(list, 0, index, index + 1), DType::kInt64);
}

Value lower_slice(const Slice& op, Value x, Value starts, Value ends) {
  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    const Value view = around(x, op.axes[i]);
    const Slice middle{{1}, {op.steps[i]}};
    x = restored(x.builder().add(middle, view, entry(starts, i), entry(ends, i)), x, op.axes[i]);
  }
  return x;
}

Value lower_tile(Value x, Value repeats) {
  Builder& b = x.builder();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value count = entry(repeats, axis);
    if (count.scalar() == 1.0) continue;
    const Value counts = concat({b.ints({1}), count, b.ints({1})}, 0);
    x = restored(b.add(Tile{}, around(x, axis), counts), x, axis);
  }
  return x;
}

Value lower_pad(const Pad& op, Value x, Value pads, Value fill) {
  Builder& b = x.builder();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value before = entry(pads, axis);
    const Value after = entry(pads, x.rank() + axis);
    if (before.scalar() == 0.0 && after.scalar() == 0.0) continue;
    const Value amounts = concat({b.ints({0}), before, b.ints({0, 0}), after, b.ints({0})}, 0);
    x = restored(b.add(op, around(x, axis), amounts, fill), x, axis);
  }
  return x;
}

/// For an op that works along its `axis` alone, on its first `data_count` inputs.
template <class T>
Values lower_along_axis(T op, const Node& node, size_t data_count = 1) {
  Values inputs = node.inputs;
  for (size_t i = 0; i < data_count; ++i) inputs[i] = around(inputs[i], op.axis);
  op.axis = 1;
  Values results = node.builder().add_node(op, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const bool keeps_rank = node.output(i).rank() == node.input(0).rank();
    results[i] = keeps_rank ? restored(results[i], node.input(0), node.as<T>()->axis)
                            : reshape(results[i], node.output(i).shape());
  }
  return results;
}

Value lower_to_one_value(const Node& node, int64_t most) {
  Builder& b = node.builder();
  const Value x = node.input(0);
  const Dims& shape = node.output().shape();
  if (node.op.has(kElementwise)) return lower_broadcast(node, 0, most);
  if (node.as<MatMul>() != nullptr) return lower_broadcast(node, 2, most);
  if (node.as<ShapeOf>() != nullptr) return cast(sizes(b, x.shape()), node.output().dtype());
  if (node.as<Tile>() != nullptr) return lower_tile(x, node.input(1));
  if (const auto* op = node.as<Transpose>()) return lower_transpose(x, op->perm, most);
  if (const auto* op = node.as<Reduce>()) return lower_reduce(*op, x, shape);
  if (const auto* op = node.as<Slice>()) return lower_slice(*op, x, node.input(1), node.input(2));
  if (const auto* op = node.as<Pad>()) return lower_pad(*op, x, node.input(1), node.input(2));
  if (node.as<Random>() != nullptr)
    return reshape(b.add(node.op, sizes(b, {product(shape)})), shape);
  if (node.as<Linear>() != nullptr) {
    return reshape(linear(flatten_2d(x, x.rank() - 1), node.input(1), node.input(2)), shape);
  }
  if (const auto* op = node.as<Gather>(); op != nullptr && op->batch_dims == 0) {
    return reshape(b.add(Gather{1, 0, op->wraps}, around(x, op->axis), flatten(node.input(1))),
                   shape);
  }
  return {};
}

}  // namespace

Values with_lower_rank(const Node& node, int64_t rank) {
  if (const auto* op = node.as<Concat>()) return lower_along_axis(*op, node, node.inputs.size());
  if (const auto* op = node.as<Split>()) return lower_along_axis(*op, node);
  if (const auto* op = node.as<Softmax>()) return lower_along_axis(*op, node);
  if (const auto* op = node.as<CumSum>()) return lower_along_axis(*op, node);
  if (const auto* op = node.as<ArgReduce>()) return lower_along_axis(*op, node);
  if (const auto* op = node.as<TopK>()) return lower_along_axis(*op, node);
  if (node.as<ScatterNd>() != nullptr) return scatter_of_rows(node);
  const Value lowered = lower_to_one_value(node, rank);
  return lowered ? Values{lowered} : node.op.decompose(node);
}

}  // namespace pippin
