#include "ops/quantize.h"

#include "base/lists.h"
#include "formats/coreai/write/table.h"
#include "ops/palette.h"
#include "ops/shape.h"

namespace pippin::coreai {
namespace {

using enum DType;

constexpr DTypeSet kBytes{kInt8, kUInt8};

/// The axes along which the scale varies.
Ints varying_axes(Value scale) {
  Ints axes = iota(0, scale.rank());
  std::erase_if(axes, [&](int64_t axis) { return scale.dim(axis) == 1; });
  return axes;
}

Legality check_activation(const Node& n, DType stored) {
  const Value scale = n.input(1);
  const Ints axes = varying_axes(scale);
  if (kBytes.has(stored) && scale.type().is_static() && n.input(0).rank() > 0 &&
      (scale.dtype() == kFloat16 || scale.dtype() == kFloat32) &&
      (axes.empty() || (axes.size() == 1 && scale.dim(axes[0]) == n.input(0).dim(axes[0])))) {
    return {};
  }
  return Objection{"Core AI quantises activations to bytes, as a whole or along one axis"};
}

/// For `quantize` and `dequantize`.
template <class Op>
Val with_parameters(Emitter& e, const Node& n, DType stored, const Op& op) {
  const Ints axes = varying_axes(n.input(1));
  const Ints shape = to_ints(pick(n.input(1).shape(), axes));
  const auto flat = [&](Value x) {
    while (x.produced_by<Reshape>() != nullptr || x.produced_by<Unsqueeze>() != nullptr)
      x = x.operand(0);
    if (x.constant() != nullptr) return e.constant(x.constant()->reshaped(shape));
    return e[x]->tensor.shape == shape ? e[x] : e.reshape(e[x], shape);
  };
  const Vals in{e[n.input(0)], flat(n.input(1)),
                n.input(2) ? flat(n.input(2)) : e.constant(Tensor::zeros(stored, shape))};
  return op(e, in[0], in[1], in[2], axes.empty() ? 0 : axes[0]);
}

Legality check(const Quantize& op, const Node& n) {
  if (n.input(2) && n.input(2).dtype() != op.to)
    return Objection{"the zero point has another type"};
  return check_activation(n, op.to);
}

Vals write(Emitter& e, const Quantize& op, const Node& n) {
  return {with_parameters(e, n, op.to, coreai::quantize)};
}

bool is_stored_weight(const Node& n) {
  const DType dtype = n.input(0).dtype();
  return is_weight(n.output()) && is_integer(dtype) && bit_width(dtype) <= 8 &&
         n.input(0).rank() > 0 && kFloats.has(n.output().dtype());
}

Legality check(const Dequantize& /*op*/, const Node& n) {
  const DType stored = n.input(0).dtype();
  if (n.input(2) && n.input(2).dtype() != stored)
    return Objection{"the zero point has another type"};
  return is_stored_weight(n) ? Legality() : check_activation(n, stored);
}

Vals write(Emitter& e, const Dequantize& /*op*/, const Node& n) {
  const DType stored = n.input(0).dtype();
  if (!is_stored_weight(n)) return {with_parameters(e, n, stored, coreai::dequantize)};
  const TensorType blocks = type_of(n.input(1));
  const Vals operands{e[n.input(0)], e[n.input(1)],
                      n.input(2) ? e[n.input(2)] : e.zeros(blocks.with_dtype(stored)),
                      e.zeros(blocks)};
  return {e.primitive("blockwise_shift_scale", operands, type_of(n.output()))};
}

Legality check(const Palette& /*op*/, const Node& n) {
  if (n.input(1).rank() > 1) return Objection{"a palette is written with one table"};
  return is_weight(n.output()) ? Legality() : Objection{"Core AI's palettes are constant"};
}

Vals write(Emitter& e, const Palette& /*op*/, const Node& n) {
  const Constant& table = *n.input(1).constant();
  const auto* element = std::ranges::find_if(kElements, [&](const Element& candidate) {
    return is_unsigned(candidate.dtype) && candidate.bits == Palette::bits(n.input(1));
  });
  const int64_t entries = table.shape().back();
  Shape groups = chain(Ints(n.input(0).rank(), 1), {entries, 1});
  if (table.shape().size() == 2) groups.front() = table.shape().front();
  const Vals operands{e.constant(*n.input(0).constant(), *element),
                      e.constant(table.reshaped(groups)), e.scalar(0, kInt16)};
  return {e.primitive("lut_to_dense", operands, type_of(n.output()))};
}

constexpr std::array kQuantizeTable{
    lowering<Quantize, write, check>(kStored),
    lowering<Dequantize, write, check>(kStored),
    lowering<Palette, write, check>(kStored),
};

}  // namespace

std::span<const Lowering> quantize_lowerings() { return kQuantizeTable; }

}  // namespace pippin::coreai
