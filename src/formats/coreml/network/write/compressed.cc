#include "formats/coreml/network/write/compressed.h"

#include "formats/coreml/network/schema.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "ops/palette.h"
#include "ops/quantize.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

/// `compress` leaves smaller ones alone too.
constexpr int64_t kFewestCompressed = 2048;

/// Each level plus `shift`, filling each byte from its high bit.
Constant packed(const Constant& levels, int bits, int shift) {
  const Shape shape{(levels.size() * bits + 7) / 8};
  return Constant::deferred(DType::kUInt8, shape, [=] {
    const Tensor source = levels.load();
    Tensor bytes = Tensor::zeros(DType::kUInt8, shape);
    auto* out = bytes.mutable_data<uint8_t>();
    for (int64_t i = 0; i < source.size(); ++i) {
      const int64_t used = i * bits % 8;
      const unsigned window = static_cast<uint8_t>(source.data<uint8_t>()[i] + shift)
                              << (16 - bits - used);
      out[i * bits / 8] |= window >> 8;
      if (used + bits > 8) out[i * bits / 8 + 1] |= window;
    }
    return bytes;
  });
}

}  // namespace

bool is_compressed(Value weights) {
  if (!weights) return false;
  if (weights.produced_by<Palette>() == nullptr && weights.produced_by<Dequantize>() == nullptr)
    return false;
  const Constant* stored = weights.operand(0).constant();
  if (stored == nullptr || stored->size() < kFewestCompressed) return false;
  const auto is_fixed = [](Value part) { return !part || part.constant() != nullptr; };
  if (!std::ranges::all_of(weights.producer()->inputs, is_fixed)) return false;
  if (weights.produced_by<Palette>() != nullptr) return weights.operand(1).rank() == 1;
  const DType levels = weights.operand(0).dtype();
  const Value scale = weights.operand(1);
  return (levels == DType::kInt8 || levels == DType::kInt4) && !weights.operand(2) &&
         scale.size() == scale.dim(0) && scale.dim(0) == weights.dim(0);
}

bool takes_compressed_weights(const Node& node) {
  const bool is_plain =
      node.as<Linear>() != nullptr || (node.as<Conv>() != nullptr && node.input(1).rank() <= 4);
  return is_plain && (!node.input(2) || node.input(2).constant() != nullptr);
}

Values with_expanded_weights(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    if (is_compressed(input)) input = input.producer()->op.decompose(*input.producer()).front();
  }
  return node.builder().add_node(node.op, inputs);
}

Writer compressed_weights(Value weights) {
  const Constant& levels = *weights.operand(0).constant();
  const Constant parameter = weights.operand(1).constant()->cast(DType::kFloat32);
  const bool is_palette = weights.produced_by<Palette>() != nullptr;
  const int bits = is_palette ? Palette::bits(weights.operand(1)) : bit_width(levels.dtype());
  const int shift = is_palette ? 0 : 1 << (bits - 1);  // The format's levels have no sign.
  Writer how;
  how.integer(pb::quantization::kNumberOfBits, bits);
  if (is_palette) {
    how.message(pb::quantization::kLookupTableQuantization,
                Writer().elements(pb::look_up_table_quantization::kFloatValue, parameter));
  } else {
    const Tensor scales = parameter.load();
    std::vector<float> biases = scales.to_vector<float>();
    for (float& bias : biases) bias *= static_cast<float>(-shift);
    how.message(pb::quantization::kLinearQuantization,
                Writer()
                    .elements(pb::linear_quantization::kScale, scales)
                    .elements(pb::linear_quantization::kBias, Tensor::vector(biases)));
  }
  return Writer()
      .elements(pb::weight::kRawValue, packed(levels, bits, shift))
      .message(pb::weight::kQuantization, how);
}

}  // namespace pippin::coreml::nn
