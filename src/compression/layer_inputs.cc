#include "compression/layer_inputs.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "ops/conv.h"

namespace pippin {
namespace {

/// An embedding shows each error as it is, whatever a product with the same weights would hide.
constexpr double kCautionForEmbedding = 0.5;
/// Layers of one width that follow each other need about the same strength, which is dear to find.
constexpr int64_t kUsesOfStrength = 6;
constexpr size_t kVectorsPerUnseen = 8;
/// Neighbouring windows of a picture tell much the same.
constexpr int64_t kMostWindows = 1024;
/// As a multiple of the median length in its run.
constexpr double kLongestVector = 3;

/// Some of the windows that a convolution sees of x, each as a row of its weights is laid out.
std::vector<float> windows_of(const Conv& op, const Shape& kernel, const Tensor& x) {
  const auto rank = std::ssize(kernel);
  const Shape sizes = sublist(x.shape(), 2);
  Shape indices;
  for (int64_t i = 0; i < rank; ++i)
    indices.push_back(
        (sizes[i] + op.pads[i] + op.pads[rank + i] - (kernel[i] - 1) * op.dilations[i] - 1) /
            op.strides[i] +
        1);
  const Ints position_strides = strides_of(indices);
  const Ints tap_strides = strides_of(kernel);
  const int64_t taps = element_count(kernel);
  const int64_t area = element_count(sizes);
  const int64_t each = element_count(indices);
  const int64_t count = std::min(x.dim(0) * each, kMostWindows);

  std::vector<float> windows(count * x.dim(1) * taps);
  for (int64_t window = 0; window < count; ++window) {
    const int64_t index = window * x.dim(0) * each / count;
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t offset = 0;
      bool is_inside = true;
      for (int64_t i = 0; i < rank; ++i) {
        const int64_t at = index / position_strides[i] % indices[i] * op.strides[i] +
                           tap / tap_strides[i] % kernel[i] * op.dilations[i] - op.pads[i];
        is_inside = is_inside && 0 <= at && at < sizes[i];
        offset = offset * sizes[i] + at;
      }
      for (int64_t channel = 0; is_inside && channel < x.dim(1); ++channel)
        windows[(window * x.dim(1) + channel) * taps + tap] =
            x.data<float>()[(index / each * x.dim(1) + channel) * area + offset];
    }
  }
  return windows;
}

/// A few tokens of a transformer have activations a thousand times the others'. In full, they
/// would draw all the fitting to themselves, at the cost of every other token.
std::vector<float> with_lengths_capped(std::vector<float> vectors, int64_t columns) {
  std::vector<double> lengths;
  for (auto first = vectors.begin(); first != vectors.end(); first += columns)
    lengths.push_back(std::sqrt(std::inner_product(first, first + columns, first, 0.0)));
  std::vector<double> sorted = lengths;
  std::erase_if(sorted, [](double length) { return !std::isnormal(length); });
  if (sorted.empty()) return vectors;
  std::ranges::sort(sorted);
  const double cap = kLongestVector * sorted[sorted.size() / 2];
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] <= cap) continue;
    for (float& value : std::span(vectors).subspan(i * columns, columns))
      value *= static_cast<float>(cap / lengths[i]);
  }
  return vectors;
}

}  // namespace

void LayerInputs::gather(const Node& reader, const Layer& layer) {
  hessian_.reset();
  moments_ = {};
  unseen_.clear();
  MomentSums sums(layer.columns());
  int64_t run = 0;
  const auto take = [&](std::span<const float> vectors) {
    const size_t count = vectors.size() / layer.columns();
    const size_t kept = unseen_runs_ == 0      ? count / kVectorsPerUnseen
                        : run++ < unseen_runs_ ? count
                                               : 0;
    const std::span<const float> unseen = vectors.last(kept * layer.columns());
    sums.add(vectors.first(vectors.size() - unseen.size()));
    unseen_.insert(unseen_.end(), unseen.begin(), unseen.end());
  };
  for (const Tensor& x : flow_.tensors_of(reader.input(0))) {
    if (const auto* op = reader.as<Conv>()) {
      take(windows_of(*op, sublist(layer.weights.shape(), 2), x));
    } else {
      take(with_lengths_capped(x.to_vector<float>(), layer.columns()));
    }
  }
  moments_ = in_context(layer.name(), [&] { return std::move(sums).finish(); });
}

const HessianFactor* LayerInputs::hessian_for(const Node& reader, const Layer& layer,
                                              bool is_rotated) {
  const bool can_share = !layer.is_convolved && !layer.is_looked_up;
  if (!can_share || input_ != reader.input(0)) gather(reader, layer);
  input_ = can_share ? reader.input(0) : Value();
  if (moments_.count == 0) return nullptr;
  if (hessian_ && hessian_->input_scales.has_value() == is_rotated) return &*hessian_;

  hessian_.reset();
  Strength& strength = strengths_[layer.columns()];
  if (strength.uses++ % kUsesOfStrength == 0)
    strength.value = best_strength(moments_, is_rotated, unseen_);
  const Regularisation how{strength.value, layer.is_looked_up ? kCautionForEmbedding : 0};
  return &hessian_.emplace(hessian_of(moments_, is_rotated, how));
}

}  // namespace pippin
