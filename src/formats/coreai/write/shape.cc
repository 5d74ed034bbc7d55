#include "ops/shape.h"

#include "base/lists.h"
#include "formats/coreai/write/remedies.h"
#include "formats/coreai/write/table.h"
#include "ops/remedies.h"
#include "ops/sizes.h"
#include "ops/transformer.h"

namespace pippin::coreai {
namespace {

using enum DType;

/// A reshape's shape with its -1 worked out, which Apple's runtime will not do for an empty tensor.
Val spelled_out(Emitter& e, const Node& n) {
  const Contents sizes = n.input(1).contents();
  Val size = reduce(e, Reduction::kProduct, e.cast(e.shape_of(e[n.input(0)]), kInt32), {0});
  Vals parts;
  for (const int64_t i : iota(0, std::ssize(sizes))) {
    const std::optional<Dim>& known = sizes[i];
    const bool is_fixed = known && known->is_static();
    if (known == Dim(-1)) {
      parts.push_back(nullptr);
    } else if (is_fixed) {
      parts.push_back(e.i32({known->value()}));
      if (known->value() > 1) size = arithmetic(e, "divide", size, parts.back());
    } else {
      const Vals operands{e.whole(n.input(1), kInt32), e.i32({i}), e.i32({i + 1}), e.i32({1})};
      parts.push_back(e.primitive("slice", operands, size->tensor));
      size = arithmetic(e, "divide", size, arithmetic(e, "maximum", parts.back(), e.i32({1})));
    }
  }
  std::ranges::replace(parts, Val(), size);
  if (parts.size() == 1) return size;
  return e.primitive("concat", chain({e.axis(0)}, parts), {kInt32, {std::ssize(parts)}});
}

Vals write(Emitter& e, const Reshape& /*op*/, const Node& n) {
  const TensorType result = type_of(n.output());
  const Val x = e[n.input(0)];
  if (result.is_static()) return {e.reshape(x, result.shape)};
  const bool may_fail = !x->tensor.is_static() && n.input(0).size().lowest() == 0 &&
                        contains(n.input(1).contents(), Dim(-1));
  return {e.primitive("reshape", {x, may_fail ? spelled_out(e, n) : e.whole(n.input(1), kInt32)},
                      result)};
}

Legality check(const Squeeze& op, const Node& n) {
  if (all_equal(pick(n.input(0).shape(), op.axes), 1)) return {};
  return Objection{"Core AI removes only axes whose size is fixed"};
}

Vals write(Emitter& e, const Squeeze& op, const Node& n) {
  return {e.primitive("shrink_dims", {e[n.input(0)], e.i32(op.axes)}, type_of(n.output()))};
}

Vals write(Emitter& e, const Unsqueeze& op, const Node& n) {
  return {e.primitive("expand_dims", {e[n.input(0)], e.i32(op.axes)}, type_of(n.output()))};
}

Vals write(Emitter& e, const Transpose& op, const Node& n) {
  return {e.primitive("transpose", {e[n.input(0)], e.u32(op.perm)}, type_of(n.output()))};
}

Vals write(Emitter& e, const Concat& op, const Node& n) {
  if (n.inputs.size() == 1) return {e[n.input(0)]};
  Vals operands{e.axis(op.axis)};
  for (const Value part : n.inputs) {
    // Apple's compiler wants the other sizes alike, not one fixed where another is not.
    TensorType alike = type_of(n.output());
    alike.shape[op.axis] = e[part]->tensor.shape[op.axis];
    operands.push_back(e.declared_as(e[part], alike));
  }
  return {e.primitive("concat", operands, type_of(n.output()))};
}

Legality check(const Split& op, const Node& /*n*/) {
  if (!contains(op.sizes, 0)) return {};
  return Objection{"a split with an empty part is reported to abort off the CPU"};
}

Vals write(Emitter& e, const Split& op, const Node& n) {
  Operation split{"primitive.split_v1", {e[n.input(0)], e.u32(op.sizes), e.axis(op.axis)}};
  for (const Value part : n.outputs()) split.results.push_back(e.value(type_of(part)));
  return e.add(std::move(split));
}

/// The axes that a slice takes whole, and backwards.
Ints reversed_axes(const Slice& op, const Node& n) {
  Ints axes;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    if (op.steps[i] < 0 && n.output().dim(axis) == n.input(0).dim(axis)) axes.push_back(axis);
  }
  return axes;
}

/// Apple's compiler drops a slice that keeps the shape, even if it runs backwards.
bool is_reversal(const Slice& op, const Node& n) {
  return !reversed_axes(op, n).empty() && n.output().shape() == n.input(0).shape();
}

Legality check(const Slice& op, const Node& n) {
  if (is_reversal(op, n)) return {};
  if (op.axes != iota(0, n.input(0).rank()))
    return Objection{"Core AI's slice names every axis", slice_of_all_axes};
  const auto fits = [](Value x) { return x.constant() != nullptr || surely_fits(x, kInt32); };
  if (fits(n.input(1)) && fits(n.input(2))) return {};
  return Objection{"Core AI's bounds have 32 bits", with_clamped_bounds};
}

Vals write(Emitter& e, const Slice& op, const Node& n) {
  if (is_reversal(op, n))
    return {
        e.primitive("reverse", {e[n.input(0)], e.i32(reversed_axes(op, n))}, type_of(n.output()))};
  const Vals operands{e[n.input(0)], e.whole(n.input(1), kInt32), e.whole(n.input(2), kInt32),
                      e.i32(op.steps)};
  return {e.primitive("slice", operands, type_of(n.output()))};
}

Legality check(const SliceUpdate& /*op*/, const Node& n) {
  if (n.input(2).constant() != nullptr) return {};
  return Objection{"a slice_update at a computed offset is reported to crash on the GPU",
                   update_by_scatter};
}

Vals write(Emitter& e, const SliceUpdate& /*op*/, const Node& n) {
  const Vals operands{e[n.input(0)], e.whole(n.input(2), kInt32), e.whole(n.input(3), kInt32),
                      e.i32(Ints(n.input(0).rank(), 1)), e[n.input(1)]};
  return {e.primitive("slice_update", operands, operands[0]->tensor)};
}

/// Whether an Expand's list is its result's shape, whatever the sizes turn out to be.
bool lists_its_result(const Node& n) {
  const Value x = n.input(0);
  const Contents listed = n.input(1).contents();
  if (std::ssize(listed) != n.output().rank()) return false;
  return std::ranges::all_of(iota(-x.rank(), 0), [&](int64_t axis) {
    return x.dim(axis) == 1 || listed.end()[axis] == n.output().dim(axis);
  });
}

Legality check(const Expand& /*op*/, const Node& n) {
  const Value y = n.output();
  const auto is_own_or_fixed = [&](const Dim& size) {
    return size.is_static() || contains(n.input(0).shape(), size);
  };
  if (y.type().is_static() || y.size().lowest() > 0 || lists_its_result(n) ||
      !std::ranges::all_of(y.shape(), is_own_or_fixed))
    return {};
  return Objection{"Apple's runtime cannot broadcast to an empty tensor", [](const Node& own) {
                     return Values{expand(own.input(0), own.output().shape())};
                   }};
}

Vals write(Emitter& e, const Expand& /*op*/, const Node& n) {
  const Val x = e[n.input(0)];
  const TensorType result = type_of(n.output());
  Val shape = result.is_static() ? e.u32(result.shape) : e.whole(n.input(1), kUInt32);
  if (!result.is_static() && !lists_its_result(n))
    shape = e.primitive("broadcast_shapes", {e.shape_of(x), shape}, {kUInt32, {result.rank()}});
  return {e.primitive("broadcast_to", {x, shape}, result)};
}

Vals write(Emitter& e, const Tile& /*op*/, const Node& n) {
  const Val x = e[n.input(0)];
  return {tile(e, x, e.whole(n.input(1), kUInt32), type_of(n.output()))};
}

Legality check(const Pad& op, const Node& n) {
  const int64_t rank = n.input(0).rank();
  const bool is_constant = n.input(1).constant() != nullptr;
  if (!is_constant) return Objection{"Core AI's pads are fixed"};
  const Ints amounts = n.input(1).ints("pads");
  if (std::ranges::any_of(amounts, [](int64_t amount) { return amount < 0; }))
    return Objection{"Core AI's pad cannot crop", crop_then_pad};
  if (op.mode == Pad::Mode::kConstant || op.mode == Pad::Mode::kEdge) return {};
  for (int64_t i = 0; i < 2 * rank; ++i) {
    const int64_t most =
        n.input(0).dim(i % rank).lowest() - (op.mode == Pad::Mode::kReflect ? 1 : 0);
    if (amounts[i] > std::max<int64_t>(most, 0))
      return Objection{"Core AI's pad repeats an axis only once"};
  }
  return {};
}

Vals write(Emitter& e, const Pad& op, const Node& n) {
  constexpr std::array kModes{PadMode::kConstant, PadMode::kReflect, PadMode::kSymmetric,
                              PadMode::kReplicate, PadMode::kCircular};
  const Value x = n.input(0);
  const Ints amounts = n.input(1).ints("pads");
  Ints paired;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    paired.insert(paired.end(), {amounts[axis], amounts[x.rank() + axis]});
  const Vals operands{e[x], e.u32(paired), n.input(2) ? e[n.input(2)] : e.scalar(0, x.dtype())};
  const Ref mode = e.program().mode(AttributeCode::kPadMode, kModes[static_cast<size_t>(op.mode)]);
  return {e.primitive("pad", operands, type_of(n.output()), mode)};
}

Vals write(Emitter& e, const ShapeOf& op, const Node& n) {
  return {e.cast(e.shape_of(e[n.input(0)]), op.dtype)};
}

Vals write(Emitter& e, const Range& /*op*/, const Node& n) {
  return {e.primitive("range", {e[n.input(0)], e[n.input(1)], e[n.input(2)]}, type_of(n.output()))};
}

constexpr std::array kShapeTable{
    lowering<Reshape, write>(kPlain),       lowering<Squeeze, write, check>(kPlain),
    lowering<Unsqueeze, write>(kPlain),     lowering<Transpose, write>(kPlain),
    lowering<Concat, write>(kPlain),        lowering<Split, write, check>(kPlain),
    lowering<Slice, write, check>(kPlain),  lowering<SliceUpdate, write, check>(kPlain),
    lowering<Expand, write, check>(kPlain), lowering<Tile, write>(kPlain),
    lowering<Pad, write, check>(kPlain),    lowering<ShapeOf, write>(kStored),
    lowering<Range, write>(kNumbers),
};

}  // namespace

std::span<const Lowering> shape_lowerings() { return kShapeTable; }

}  // namespace pippin::coreai
