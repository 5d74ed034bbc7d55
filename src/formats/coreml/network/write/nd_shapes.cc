// The layers of exact ranks that move elements, and those that branch and loop.
#include "base/lists.h"
#include "formats/coreml/network/write/emitter.h"
#include "ops/control.h"
#include "ops/index.h"
#include "ops/remedies.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

/// Up to here a float holds every whole number.
constexpr int64_t kLargestIndex = 1 << 24;

/// A layer that takes these values in their own shapes, and gives the node's results in theirs.
Legality emit_on(Emitter& out, Layer layer, const Values& operands, const Node& node) {
  Blobs inputs;
  for (const Value operand : operands) inputs.push_back(out.plain(operand));
  std::vector<Dims> shapes;
  for (const Value result : node.outputs()) shapes.push_back(result.shape());
  const Blobs results = out.add_multiple(std::move(layer), inputs, shapes);
  for (size_t i = 0; i < results.size(); ++i) out.bind(node.output(i), results[i]);
  return {};
}

Legality write(Emitter& out, const Reshape& /*op*/, const Node& node) {
  return emit_on(out, {"reshapeDynamic"}, node.inputs, node);
}

Legality write(Emitter& out, const Squeeze& op, const Node& node) {
  return emit_on(out, {"squeeze", Writer().integers(pb::squeeze::kAxes, op.axes)}, node.inputs,
                 node);
}

Legality write(Emitter& out, const Transpose& op, const Node& node) {
  return emit_on(out, {"transpose", Writer().integers(pb::transpose::kAxes, op.perm)}, node.inputs,
                 node);
}

Legality write(Emitter& out, const Concat& op, const Node& node) {
  if (node.inputs.size() < 2) return Objection{"the layer needs two inputs"};
  return emit_on(out, {"concatND", Writer().integer(pb::concat_nd::kAxis, op.axis)}, node.inputs,
                 node);
}

Legality write(Emitter& out, const Split& op, const Node& node) {
  namespace f = pb::split_nd;
  if (op.sizes.size() < 2) return Objection{"the layer needs two outputs"};
  const Writer parameters = Writer()
                                .integer(f::kAxis, op.axis)
                                .integer(f::kNumSplits, std::ssize(op.sizes))
                                .integers(f::kSplitSizes, op.sizes);
  return emit_on(out, {"splitND", parameters}, node.inputs, node);
}

/// Whether a slice's bound lies beyond the axis, on the side that `direction` points to.
bool is_beyond(const std::optional<Dim>& bound, int64_t direction) {
  return bound && (direction > 0 ? bound->lowest() >= Dim::kUnbounded
                                 : bound->highest() <= -Dim::kUnbounded);
}

/// The two slice layers number their shared parameters alike.
Legality write(Emitter& out, const Slice& op, const Node& node) {
  namespace f = pb::slice_static;
  const Value x = node.input(0);
  const bool is_fixed = has_constant_inputs(node, 1);
  if (!is_fixed && op.axes != iota(0, x.rank()))
    return Objection{"the layer has bounds for every axis", slice_of_all_axes};
  const Contents starts = node.input(1).contents();
  const Contents ends = node.input(2).contents();
  Ints begin(x.rank());
  Ints end(x.rank());
  Ints strides(x.rank(), 1);
  Ints begin_mask(x.rank(), 1);
  Ints end_mask(x.rank(), 1);
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    const int64_t step = strides[axis] = op.steps[i];
    begin_mask[axis] = is_beyond(starts[i], -step) ? 1 : 0;
    end_mask[axis] = is_beyond(ends[i], step) ? 1 : 0;
    if (!is_fixed) continue;
    const Dim first = starts[i].value_or(0);
    const Dim last = ends[i].value_or(0);
    begin[axis] = begin_mask[axis] != 0 ? 0 : first.value();
    end[axis] = end_mask[axis] != 0 ? 0 : last.value();
    const std::optional<Slice::Span> span = Slice::span(first, last, step, x.dim(axis));
    if (!span || !x.dim(axis).is_static()) continue;
    // Bounds within the axis leave nothing to the way in which the layer clamps.
    begin[axis] = span->first.value();
    const int64_t stop = begin[axis] + (span->count.value() - 1) * step + (step > 0 ? 1 : -1);
    begin_mask[axis] = 0;
    end_mask[axis] = stop < 0 ? 1 : 0;
    end[axis] = std::max<int64_t>(stop, 0);
  }
  Writer parameters;
  if (is_fixed) parameters.integers(f::kBeginIds, begin);
  parameters.integers(f::kBeginMasks, begin_mask)
      .integers(f::kEndIds, end)
      .integers(f::kEndMasks, end_mask)
      .integers(f::kStrides, strides);
  return emit_on(out, {is_fixed ? "sliceStatic" : "sliceDynamic", parameters},
                 is_fixed ? Values{x} : node.inputs, node);
}

Legality write(Emitter& out, const Expand& /*op*/, const Node& node) {
  const Value y = node.output();
  if (y.type().is_static()) {
    const Dims shape = out.usual_frame(y).embed(y.shape());
    return emit_on(out,
                   {"broadcastToStatic",
                    Writer().integers(pb::broadcast_to_static::kTargetShape, to_ints(shape))},
                   {node.input(0)}, node);
  }
  // The layer that broadcasts wants the whole shape of its result, and a product does not.
  const std::optional<double> number =
      node.input(0).rank() <= node.input(1).dim(0).value() ? node.input(0).scalar() : std::nullopt;
  const Layer fill{"fillDynamic", Writer().float32(pb::fill_static::kValue, number.value_or(1))};
  if (number) return emit_on(out, fill, {node.input(1)}, node);
  const Blob ones = out.add(fill, {out.plain(node.input(1))}, held_sizes(node.input(1)));
  return out.emit({"multiplyBroadcastable"}, {out.plain(node.input(0)), ones}, y, y.shape());
}

Legality write(Emitter& out, const Tile& /*op*/, const Node& node) {
  if (!has_constant_inputs(node, 1)) return emit_on(out, {"tile"}, node.inputs, node);
  return emit_on(out, {"tile", Writer().integers(pb::tile::kReps, node.input(1).ints("repeats"))},
                 {node.input(0)}, node);
}

Legality write(Emitter& out, const Pad& op, const Node& node) {
  if (op.mode != Pad::Mode::kConstant || !has_constant_inputs(node, 1))
    return Objection{"the layer pads with a constant"};
  const Ints given = node.input(1).ints("pads");
  if (sorted(given).front() < 0) return Objection{"the layer cannot crop", crop_then_pad};
  Ints amounts;
  for (int64_t axis = 0; axis < node.input(0).rank(); ++axis)
    amounts = chain(amounts, pick(given, {axis, node.input(0).rank() + axis}));
  Writer parameters;
  parameters.float32(pb::constant_padding::kValue,
                     node.input(2) ? node.input(2).scalar().value_or(0) : 0);
  return emit_on(out,
                 {"constantPad", parameters.integers(pb::constant_padding::kPadAmounts, amounts)},
                 {node.input(0)}, node);
}

Legality write(Emitter& out, const ShapeOf& /*op*/, const Node& node) {
  return emit_on(out, {"getShape"}, node.inputs, node);
}

Legality write(Emitter& out, const Range& /*op*/, const Node& node) {
  return emit_on(out, {"rangeDynamic"}, pick(node.inputs, {1, 0, 2}), node);
}

void need_exact_positions(const Dim& size) {
  refuse_unless(size.lowest() <= kLargestIndex, "a float cannot name each of {} indices", size);
}

Legality write(Emitter& out, const Gather& op, const Node& node) {
  if (op.batch_dims != 0) return Objection{"the layer has no batch axes"};
  const Value x = node.input(0);
  need_exact_positions(x.dim(op.axis));
  const Blob indices = out.plain(node.input(1));
  const Dims shape =
      chain(sublist(x.shape(), 0, op.axis), indices.shape, sublist(x.shape(), op.axis + 1));
  return out.emit({"gather", Writer().integer(pb::gather::kAxis, op.axis)}, {out.plain(x), indices},
                  node.output(), shape);
}

/// The layers want indices as large as the data along all other axes.
bool covers_other_axes(const Node& node, int64_t axis) {
  need_exact_positions(node.input(0).dim(axis));
  const Ints others = other_axes({axis}, node.input(0).rank());
  return pick(node.input(0).shape(), others) == pick(node.input(1).shape(), others);
}

Legality write(Emitter& out, const GatherElements& op, const Node& node) {
  if (!covers_other_axes(node, op.axis)) return Objection{"the indices are smaller than the data"};
  return emit_on(out, {"gatherAlongAxis", Writer().integer(pb::gather_along_axis::kAxis, op.axis)},
                 node.inputs, node);
}

int code_of(ScatterMode mode) {
  switch (mode) {
    case ScatterMode::kReplace: return pb::scatter_mode::kScatterUpdate;
    case ScatterMode::kAdd: return pb::scatter_mode::kScatterAdd;
    case ScatterMode::kMul: return pb::scatter_mode::kScatterMul;
    case ScatterMode::kMin: return pb::scatter_mode::kScatterMin;
    default: return pb::scatter_mode::kScatterMax;
  }
}

Legality write(Emitter& out, const ScatterElements& op, const Node& node) {
  namespace f = pb::scatter_along_axis;
  if (!covers_other_axes(node, op.axis)) return Objection{"the indices are smaller than the data"};
  return emit_on(
      out,
      {"scatterAlongAxis", Writer().integer(f::kAxis, op.axis).integer(f::kMode, code_of(op.mode))},
      node.inputs, node);
}

/// One point becomes a list of one, so that what it names is no scalar.
Dims as_list(const Node& node, Value x) {
  return node.input(1).rank() == 1 ? chain({1}, x.shape()) : x.shape();
}

Legality write(Emitter& out, const GatherNd& op, const Node& node) {
  if (op.batch_dims != 0) return Objection{"the layer has no batch axes"};
  if (may_wrap(node))
    return Objection{"the layer's indices cannot be negative", with_wrapped_indices};
  for (const Dim& size : node.input(0).shape()) need_exact_positions(size);
  const Blobs inputs{out.plain(node.input(0)),
                     out.shaped(node.input(1), as_list(node, node.input(1)))};
  return out.emit({"gatherND"}, inputs, node.output(), as_list(node, node.output()));
}

Legality write(Emitter& out, const ScatterNd& op, const Node& node) {
  if (may_wrap(node))
    return Objection{"the layer's indices cannot be negative", with_wrapped_indices};
  for (const Dim& size : node.input(0).shape()) need_exact_positions(size);
  Blobs inputs{out.plain(node.input(0))};
  for (const Value list : sublist(node.inputs, 1))
    inputs.push_back(out.shaped(list, as_list(node, list)));
  return out.emit({"scatterND", Writer().integer(pb::scatter_nd::kMode, code_of(op.mode))}, inputs,
                  node.output(), node.output().shape());
}

Legality write(Emitter& out, const TopK& op, const Node& node) {
  const std::optional<double> k = node.input(1).scalar();
  Writer parameters;
  parameters.integer(pb::top_k::kAxis, op.axis)
      .integer(pb::top_k::kK, k.value_or(1))
      .boolean(pb::top_k::kUseBottomK, !op.largest);
  return emit_on(out, {"topK", parameters}, k ? Values{node.input(0)} : node.inputs, node);
}

Legality write(Emitter& out, const NonZero& /*op*/, const Node& node) {
  return emit_on(out, {"whereNonZero"}, node.inputs, node);
}

// Branches and loops have no results. They leave them in blobs, by copying.

Blobs variables_for(Emitter& out, const Node& node) {
  Blobs variables;
  for (const Value result : node.outputs())
    variables.push_back(
        out.layers().new_blob(out.usual_frame(result).embed(result.shape()), "variable"));
  return variables;
}

void copy_all(Emitter& out, const Blobs& sources, const Blobs& targets) {
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].id != targets[i].id) out.layers().copy(sources[i], targets[i]);
  }
}

Legality write(Emitter& out, const If& /*op*/, const Node& node) {
  const Blob condition = out.plain(node.input(0));
  const Blobs results = variables_for(out, node);
  const auto side = [&](const Graph& region) {
    return out.nested([&] { copy_all(out, out.write_region(region), results); });
  };
  Layer layer{"branch"};
  layer.networks.push_back({pb::branch::kIfBranch, side(node.regions[0])});
  layer.networks.push_back({pb::branch::kElseBranch, side(node.regions[1])});
  out.add_multiple(layer, {condition}, {});
  for (size_t i = 0; i < results.size(); ++i) out.bind(node.output(i), results[i]);
  return {};
}

Legality write(Emitter& out, const While& /*op*/, const Node& node) {
  const Blobs variables = variables_for(out, node);
  for (size_t i = 0; i < variables.size(); ++i)
    out.layers().copy(out.plain(node.input(i)), variables[i]);
  const auto run = [&](const Graph& region) {
    const Values parameters = region.parameters();
    for (size_t i = 0; i < parameters.size(); ++i) {
      out.bind(parameters[i],
               {variables[i].id, out.usual_frame(parameters[i]).embed(parameters[i].shape())});
    }
    return out.write_region(region);
  };
  Layer layer{.type = "loop", .condition = {out.layers().new_blob({1}, "condition")}};
  const auto test = [&] { copy_all(out, run(node.regions[0]), layer.condition); };
  const auto advance = [&] {
    Blobs next = run(node.regions[1]);
    for (Blob& blob :
         next) {  // A variable that is passed on must be read before it is overwritten.
      const auto is_it = [&](const Blob& variable) { return variable.id == blob.id; };
      if (std::any_of(variables.begin(), variables.end(), is_it))
        blob = out.add({"copy"}, {blob}, blob.shape);
    }
    copy_all(out, next, variables);
  };
  layer.networks.push_back({pb::loop::kConditionNetwork, out.nested(test)});
  layer.networks.push_back({pb::loop::kBodyNetwork, out.nested(advance)});
  out.add_multiple(layer, {}, {});
  for (size_t i = 0; i < variables.size(); ++i) out.bind(node.output(i), variables[i]);
  return {};
}

}  // namespace

Lowerings nd_shapes() {
  return {
      lowering<Reshape, write>(),
      lowering<Squeeze, write>(),
      lowering<Transpose, write>(),
      lowering<Concat, write>(),
      lowering<Split, write>(),
      lowering<Slice, write>(),
      lowering<Expand, write>(),
      lowering<Tile, write>(),
      lowering<Pad, write>(),
      lowering<ShapeOf, write>(),
      lowering<Range, write>(),
      lowering<Gather, write>(),
      lowering<GatherElements, write>(),
      lowering<GatherNd, write>(),
      lowering<ScatterElements, write>(),
      lowering<ScatterNd, write>(),
      lowering<TopK, write>(),
      lowering<NonZero, write>(),
      lowering<If, write>(),
      lowering<While, write>(),
  };
}

}  // namespace pippin::coreml::nn
