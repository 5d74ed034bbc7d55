#include "ops/quantize.h"

#include "base/lists.h"
#include "formats/coreml/program/write/table.h"
#include "ops/palette.h"

namespace pippin::coreml {
namespace {

bool is_byte(DType dtype) { return is_integer(dtype) && bit_width(dtype) == 8; }

bool has_plain_parameters(const Node& node, DType levels) {
  const Value zero = node.input(2);
  if (node.input(1).constant() == nullptr) return false;
  return !zero || (zero.constant() != nullptr && zero.dtype() == levels);
}

/// The one axis along which the scale varies from place to place: 0 if it is a single number.
std::optional<int64_t> channel_axis(const Node& node) {
  const Value scale = node.input(1);
  for (int64_t axis = 0; axis < scale.rank(); ++axis) {
    if (scale.dim(axis) == 1) continue;
    const bool is_only =
        scale.size() == scale.dim(axis) && scale.dim(axis) == node.input(0).dim(axis);
    return is_only ? std::optional(axis) : std::nullopt;
  }
  return 0;
}

/// The scale and zero point as scalars or vectors.
Arguments channel_parameters(const Node& node, DType levels) {
  const Constant& scale = *node.input(1).constant();
  const Shape shape = scale.size() == 1 ? Shape{} : Shape{scale.size()};
  const Constant zero = node.input(2) ? *node.input(2).constant() : Tensor::zeros(levels, shape);
  return {{"scale", scale.reshaped(shape)}, {"zero_point", zero.reshaped(shape)}};
}

Legality check_activations(const Node& node, DType levels, int spec) {
  return needs(
      spec >= kIos17 && is_byte(levels) && has_plain_parameters(node, levels) && channel_axis(node),
      "Core ML quantises activations from ios17, to bytes, with constant scales along one axis");
}

Arguments activation_arguments(const Node& node, DType levels) {
  Arguments arguments = chain(channel_parameters(node, levels), {{"input", node.input(0)}});
  if (node.input(1).size() != 1) arguments.emplace_back("axis", channel_axis(node).value());
  return arguments;
}

Legality check(const Quantize& op, const Node& node, int spec) {
  return check_activations(node, op.to, spec);
}

void write(Emitter& out, const Quantize& op, const Node& node) {
  const Argument type("output_dtype", op.to == DType::kInt8 ? "int8" : "uint8");
  out.emit("quantize", chain(activation_arguments(node, op.to), {type}), node);
}

Legality check(const Dequantize& /*op*/, const Node& node, int spec) {
  const Value data = node.input(0);
  if (data.constant() == nullptr) return check_activations(node, data.dtype(), spec);
  const bool by_channel = spec >= kIos16 && is_byte(data.dtype()) && channel_axis(node);
  const bool by_block = spec >= kIos18 && is_integer(data.dtype()) &&
                        (is_byte(data.dtype()) || bit_width(data.dtype()) == 4);
  return needs(
      data.rank() > 0 && has_plain_parameters(node, data.dtype()) && (by_channel || by_block),
      "Core ML cannot keep these weights quantised");
}

void write(Emitter& out, const Dequantize& /*op*/, const Node& node) {
  const DType levels = node.input(0).dtype();
  const Constant* data = node.input(0).constant();
  if (data == nullptr) return out.emit("dequantize", activation_arguments(node, levels), node);
  if (const std::optional<int64_t> axis = channel_axis(node); axis && is_byte(levels)) {
    const Arguments arguments =
        chain(channel_parameters(node, levels), {{"quantized_data", *data}, {"axis", *axis}});
    return out.emit_with_attributes("constexpr_affine_dequantize", arguments, node.output());
  }
  Arguments arguments{{"data", *data}, {"scale", *node.input(1).constant()}};
  if (node.input(2)) arguments.emplace_back("offset", *node.input(2).constant());
  out.emit_with_inline_inputs("constexpr_blockwise_shift_scale", arguments, node.output());
}

Legality check(const Palette& /*op*/, const Node& node, int spec) {
  const Value table = node.input(1);
  const int oldest = table.rank() > 1 || Palette::bits(table) == 3 ? kIos18 : kIos16;
  return needs(spec >= oldest && is_weight(node.output()),
               "a palette needs constant weights, and ios16, or ios18 for groups or 3 bits");
}

Constant packed(const Constant& indices, int bits) {
  const Shape shape{(indices.size() * bits + 7) / 8};
  return Constant::deferred(DType::kUInt8, shape, [=] {
    Tensor bytes = Tensor::zeros(DType::kUInt8, shape);
    pack_bits(indices.load().bytes(), bits, bytes.mutable_bytes());
    return bytes;
  });
}

void write(Emitter& out, const Palette& /*op*/, const Node& node) {
  const Constant& indices = *node.input(0).constant();
  const Constant& table = *node.input(1).constant();
  const int bits = Palette::bits(node.input(1));
  if (out.spec() < kIos18) {
    const Arguments arguments{{"indices", packed(indices, bits)},
                              {"lut", table},
                              {"shape", Tensor::vector(indices.shape()).cast(DType::kUInt32)}};
    return out.emit_with_attributes("constexpr_lut_to_dense", arguments, node.output());
  }
  Argument narrow("indices", indices);
  narrow.bits = bits;
  Shape shared = chain(Shape(indices.shape().size(), 1), {table.shape().back(), 1});
  shared[0] = table.size() / table.shape().back();
  out.emit_with_inline_inputs("constexpr_lut_to_dense", {narrow, {"lut", table.reshaped(shared)}},
                              node.output());
}

}  // namespace

Lowerings quantize_lowerings() {
  return {
      lowering<Quantize, check, write>(Takes::kFloats),
      lowering<Dequantize, check, write>(Takes::kAnything),
      lowering<Palette, check, write>(Takes::kAnything),
  };
}

}  // namespace pippin::coreml
