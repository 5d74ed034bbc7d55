#include "runtime/packing.h"

#include <utility>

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

/// Calls `take(band, first)` on the weights of some filters at a time, from filter `first` on, so
/// that they are never in memory whole. Each band but the last has `count` filters.
template <class Take>
void for_each_band(const Constant& weights, int64_t count, const Take& take) {
  const int64_t filters = weights.shape()[0];
  Shape shape = weights.shape();
  Tensor band;
  int64_t first = 0;
  size_t filled = 0;
  weights.stream([&](Bytes piece) {
    while (!piece.empty()) {
      if (filled == 0) {
        shape[0] = std::min(count, filters - first);
        band = Tensor(weights.dtype(), shape);
      }
      const size_t length = std::min(piece.size(), band.bytes().size() - filled);
      std::memcpy(band.mutable_bytes().data() + filled, piece.data(), length);
      piece = piece.subspan(length);
      filled += length;
      if (filled < band.bytes().size()) continue;
      take(simd::Floats(std::exchange(band, {})), first);
      first += count;
      filled = 0;
    }
  });
}

Tensor packed_for_product(PackedLayer layer, const Constant& weights, const Tensor& bias) {
  layer.method = PackedLayer::Method::kProduct;
  Tensor packed(DType::kFloat32, shape_of_packed(layer));
  auto* out = packed.mutable_data<float>();
  if (layer.is_transposed) {
    simd::pack_columns(simd::Floats(weights.load()), out);
    return packed;
  }
  constexpr int64_t kBandElements = 1 << 17;
  const int64_t panel = packed.dim(2) * simd::kPanelWidth;
  const int64_t count = layer.conv.groups > 1
                            ? layer.filters / layer.conv.groups
                            : simd::ceil_div(kBandElements, panel) * simd::kPanelWidth;
  for_each_band(weights, count, [&](const simd::Floats& band, int64_t first) {
    simd::pack_filters(band, bias ? bias.data<float>() + first : nullptr, out);
    out += simd::ceil_div(band.dim(0), simd::kPanelWidth) * panel;
  });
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
    const Tensor added = shift ? shift->load().cast(DType::kFloat32) : Tensor();
    if (layer.method == PackedLayer::Method::kDepthwise)
      return packed_for_depthwise(layer, weights.load().cast(DType::kFloat32), added);
    const Tensor packed = packed_for_product(layer, weights, added);
    return layer.method == PackedLayer::Method::kWinograd ? terms_of_weights(packed) : packed;
  };
  return Constant::deferred(DType::kFloat32, shape_of_packed(layer), pack);
}

}  // namespace pippin
