#include "ops/shape.h"

#include "base/lists.h"
#include "formats/coreml/program/write/table.h"
#include "ops/control.h"
#include "ops/remedies.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

void write(Emitter& out, const Reshape& /*op*/, const Node& node) {
  const Value x = node.input(0);
  const Value y = node.output();
  if (y.rank() == 0) return out.emit("squeeze", {{"x", x}, {"axes", iota(0, x.rank())}}, node);
  if (x.rank() == 0) return out.emit("expand_dims", {{"x", x}, {"axes", iota(0, y.rank())}}, node);
  if (y.type().is_static())
    return out.emit("reshape", {{"x", x}, {"shape", to_ints(y.shape())}}, node);
  out.emit("reshape", {{"x", x}, {"shape", node.input(1)}}, node);
}

Legality check(const Squeeze& op, const Node& node, int /*spec*/) {
  return needs(all_equal(pick(node.input(0).shape(), op.axes), 1),
               "Core ML keeps an axis that it does not know to be 1");
}

void write(Emitter& out, const Squeeze& op, const Node& node) {
  out.emit("squeeze", {{"x", node.input(0)}, {"axes", op.axes}}, node);
}

void write(Emitter& out, const Unsqueeze& op, const Node& node) {
  out.emit("expand_dims", {{"x", node.input(0)}, {"axes", op.axes}}, node);
}

void write(Emitter& out, const Transpose& op, const Node& node) {
  out.emit("transpose", {{"x", node.input(0)}, {"perm", op.perm}}, node);
}

void write(Emitter& out, const Concat& op, const Node& node) {
  out.emit("concat", {{"values", node.inputs}, {"axis", op.axis}, {"interleave", false}}, node);
}

Legality check(const Split& op, const Node& /*node*/, int /*spec*/) {
  return needs(op.sizes.size() > 1, "Core ML splits into two parts or more");
}

void write(Emitter& out, const Split& op, const Node& node) {
  out.emit("split", {{"x", node.input(0)}, {"split_sizes", op.sizes}, {"axis", op.axis}}, node);
}

Legality check(const Slice& op, const Node& node, int /*spec*/) {
  return needs(has_fixed_inputs(node, 1) || op.axes == iota(0, node.input(0).rank()),
               "Core ML takes bounds for every axis", slice_of_all_axes);
}

/// A slice's bounds for every axis, where they are fixed. A mask means "as far as the axis goes".
struct Bounds {
  explicit Bounds(int64_t rank)
      : begin(rank), end(rank), stride(rank, 1), begin_mask(rank, true), end_mask(rank, true) {}

  void set(int64_t axis, std::optional<Dim> start, std::optional<Dim> stop, int64_t step,
           const Dim& size) {
    const auto is_fixed = [](const std::optional<Dim>& bound) {
      return bound && bound->is_static();
    };
    const int64_t most = size.is_static() ? size.value() : Dim::kUnbounded;
    begin[axis] = is_fixed(start) ? std::clamp(start->value(), -most, most - 1) : 0;
    end[axis] = is_fixed(stop) ? std::clamp(stop->value(), -most, most) : 0;
    stride[axis] = step;
    begin_mask[axis] = false;
    end_mask[axis] = is_fixed(stop) && (step > 0 ? stop->value() >= most : stop->value() < -most);
    if (end_mask[axis]) end[axis] = 0;
    if (!size.is_static()) return;
    // Apple's loader resolves a negative bound in place, and so spoils a constant that is shared.
    if (begin[axis] < 0) begin[axis] += most;
    if (end[axis] < 0) end[axis] += most;
  }

  Ints begin;
  Ints end;
  Ints stride;
  std::vector<bool> begin_mask;
  std::vector<bool> end_mask;
};

void write(Emitter& out, const Slice& op, const Node& node) {
  const Value x = node.input(0);
  const Contents starts = node.input(1).contents();
  const Contents ends = node.input(2).contents();
  Bounds bounds(x.rank());
  for (size_t i = 0; i < op.axes.size(); ++i)
    bounds.set(op.axes[i], starts[i], ends[i], op.steps[i], x.dim(op.axes[i]));
  const bool fixed_starts = node.input(1).constant() != nullptr;
  const bool fixed_ends = node.input(2).constant() != nullptr;
  out.emit("slice_by_index",
           {{"x", x},
            fixed_starts ? Argument("begin", bounds.begin) : Argument("begin", node.input(1)),
            fixed_ends ? Argument("end", bounds.end) : Argument("end", node.input(2)),
            {"stride", bounds.stride},
            {"begin_mask", bounds.begin_mask},
            {"end_mask", bounds.end_mask},
            {"squeeze_mask", std::vector<bool>(x.rank(), false)}},
           node);
}

Legality check(const Expand& /*op*/, const Node& node, int /*spec*/) {
  return needs(node.input(0).scalar() && node.input(1).dim(0) == node.output().rank(),
               "Core ML broadcasts only a constant");
}

void write(Emitter& out, const Expand& /*op*/, const Node& node) {
  out.emit("fill", {{"shape", node.input(1)}, {"value", node.input(0).constant()->reshaped({})}},
           node);
}

void write(Emitter& out, const Tile& /*op*/, const Node& node) {
  out.emit("tile", {{"x", node.input(0)}, {"reps", node.input(1)}}, node);
}

Legality check(const Pad& op, const Node& node, int /*spec*/) {
  if (!has_fixed_inputs(node, 1))
    return Objection{"Core ML pads only by constant amounts of a constant"};
  const Value x = node.input(0);
  const Ints amounts = node.input(1).ints("pads");
  if (sorted(amounts).front() < 0)
    return Objection{"Core ML does not crop as it pads", crop_then_pad};
  if (op.mode == Pad::Mode::kConstant) return {};
  bool fits = x.rank() >= 2 && (op.mode == Pad::Mode::kReflect || op.mode == Pad::Mode::kEdge);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t most = std::max(amounts[axis], amounts[x.rank() + axis]);
    fits = fits && (most == 0 || (axis >= x.rank() - 2 && most < x.dim(axis).lowest()));
  }
  return needs(
      fits, "Core ML reflects or replicates only the last two axes, and by less than their size");
}

void write(Emitter& out, const Pad& op, const Node& node) {
  const Value x = node.input(0);
  const Ints amounts = node.input(1).ints("pads");
  const bool fills = op.mode == Pad::Mode::kConstant;
  Ints pairs;
  for (const int64_t axis : iota(fills ? 0 : x.rank() - 2, x.rank())) {
    pairs = chain(pairs, {amounts[axis], amounts[x.rank() + axis]});
  }
  const char* border = op.mode == Pad::Mode::kReflect ? "reflect" : "replicate";
  const double fill = node.input(2) ? node.input(2).tensor("the fill value").item() : 0;
  out.emit("pad",
           {{"x", x},
            {"pad", pairs},
            {"mode", fills ? "constant" : border},
            {"constant_val", real(fill, x)}},
           node);
}

void write(Emitter& out, const ShapeOf& /*op*/, const Node& node) {
  out.emit("shape", {{"x", node.input(0)}}, node);
}

void write(Emitter& out, const Range& /*op*/, const Node& node) {
  out.emit("range_1d", {{"start", node.input(0)}, {"end", node.input(1)}, {"step", node.input(2)}},
           node);
}

Legality check(const If& /*op*/, const Node& node, int /*spec*/) {
  return needs(!has_disputed_sizes(node), "the sides of a branch must have compatible types",
               with_run_time_sizes);
}

void write(Emitter& out, const If& /*op*/, const Node& node) {
  out.emit("cond", {{"pred", node.input(0)}}, node);
}

void write(Emitter& out, const While& /*op*/, const Node& node) {
  out.emit("while_loop", {{"loop_vars", node.inputs}}, node);
}

}  // namespace

Lowerings shape_lowerings() {
  return {
      lowering<Reshape, write>(Takes::kAnything),
      lowering<Squeeze, check, write>(Takes::kAnything),
      lowering<Unsqueeze, write>(Takes::kAnything),
      lowering<Transpose, write>(Takes::kAnything),
      lowering<Concat, write>(Takes::kAnything),
      lowering<Split, check, write>(Takes::kAnything),
      lowering<Slice, check, write>(Takes::kAnything),
      lowering<Expand, check, write>(Takes::kAnything),
      lowering<Tile, write>(Takes::kAnything),
      lowering<Pad, check, write>(Takes::kFloats),
      lowering<ShapeOf, write>(Takes::kAnything),
      lowering<Range, write>(Takes::kAnything),
      lowering<If, check, write>(Takes::kAnything),
      lowering<While, write>(Takes::kAnything),
  };
}

}  // namespace pippin::coreml
