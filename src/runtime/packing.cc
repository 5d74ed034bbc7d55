#include "runtime/packing.h"

#include "base/lists.h"
#include "runtime/simd/packed.h"
#include "runtime/strided.h"
#include "runtime/winograd.h"

namespace pippin {
namespace {

Shape shape_of_packed(const PackedLayer& layer) {
  const int64_t taps = element_count(layer.kernel);
  const int64_t groups = layer.conv.groups;
  switch (layer.method) {
    case PackedLayer::Method::kDepthwise: return {1 + taps, layer.filters};
    case PackedLayer::Method::kWinograd:
      return chain({kWinogradTerms}, simd::packed_shape(layer.filters, layer.channels));
    default:
      return chain({groups}, simd::packed_shape(layer.filters / groups, taps * layer.channels));
  }
}

Tensor packed_for_product(PackedLayer layer, const Tensor& weights, const Tensor& bias) {
  layer.method = PackedLayer::Method::kProduct;
  Tensor packed(DType::kFloat32, shape_of_packed(layer));
  const int64_t groups = layer.conv.groups;
  const int64_t filters = layer.filters / groups;
  for (int64_t group = 0; group < groups; ++group) {
    simd::pack_filters(weights.data<float>() + group * (weights.size() / groups),
                       bias ? bias.data<float>() + group * filters : nullptr, filters,
                       layer.channels, element_count(layer.kernel),
                       packed.mutable_data<float>() + group * (packed.size() / groups));
  }
  return packed;
}

/// A row for the bias, and one for each tap.
Tensor packed_for_depthwise(const PackedLayer& layer, const Tensor& weights, const Tensor& bias) {
  Tensor packed = Tensor::zeros(DType::kFloat32, shape_of_packed(layer));
  if (bias) std::copy_n(bias.data<float>(), layer.filters, packed.mutable_data<float>());
  const Tensor by_tap = permuted(weights.reshaped({layer.filters, packed.dim(0) - 1}), {1, 0});
  std::copy_n(by_tap.data<float>(), by_tap.size(), packed.mutable_data<float>() + layer.filters);
  return packed;
}

}  // namespace

Constant packed_weights(const PackedLayer& layer, const Constant& weights, const Constant* bias) {
  const auto pack = [layer, weights,
                     shift = bias != nullptr ? std::optional(*bias) : std::nullopt] {
    const Tensor factors = weights.load().cast(DType::kFloat32);
    const Tensor added = shift ? shift->load().cast(DType::kFloat32) : Tensor();
    if (layer.method == PackedLayer::Method::kDepthwise)
      return packed_for_depthwise(layer, factors, added);
    const Tensor packed = packed_for_product(layer, factors, added);
    return layer.method == PackedLayer::Method::kWinograd ? terms_of_weights(packed) : packed;
  };
  return Constant::deferred(DType::kFloat32, shape_of_packed(layer), pack);
}

}  // namespace pippin
