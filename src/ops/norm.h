// Normalisations. Each result has the type of x.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// exp(x), scaled to sum to one along `axis`.
struct Softmax {
  static constexpr std::string_view kName = "softmax";
  int64_t axis;
  static auto fields() { return std::tuple{Field{"axis", &Softmax::axis}}; }
  Facts facts(const Node& node) const;
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// (x - mean) / sqrt(variance + epsilon) * gamma + beta, with the statistics taken over the axes
/// from `axis` on. `gamma` and `beta` are optional, and have the shape of those axes.
struct LayerNorm {
  static constexpr std::string_view kName = "layer_norm";
  int64_t axis;
  double epsilon;
  static auto fields() {
    return std::tuple{Field{"axis", &LayerNorm::axis}, Field{"epsilon", &LayerNorm::epsilon}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value gamma, Value beta) const;
  Value decompose(Value x, Value gamma, Value beta) const;
};

/// The same over the spatial axes of channels-first x, with one gamma and beta a channel.
struct InstanceNorm {
  static constexpr std::string_view kName = "instance_norm";
  double epsilon;
  static auto fields() { return std::tuple{Field{"epsilon", &InstanceNorm::epsilon}}; }
  static Facts facts();
  Type infer(Value x, Value gamma, Value beta) const;
  Value decompose(Value x, Value gamma, Value beta) const;
};

/// The same with given statistics. All four vectors have one entry for each position along axis 1.
struct BatchNorm {
  static constexpr std::string_view kName = "batch_norm";
  double epsilon;
  static auto fields() { return std::tuple{Field{"epsilon", &BatchNorm::epsilon}}; }
  static Facts facts() { return {.axes = AxisMap::fixed(), .affine = AffineTail{3, 1, 2}}; }
  Type infer(Value x, Value mean, Value variance, Value gamma, Value beta) const;
  Value decompose(Value x, Value mean, Value variance, Value gamma, Value beta) const;
};

/// x / (bias + alpha * mean of squares) ^ beta, with the mean taken over `size` neighbouring
/// channels: (size - 1) / 2 before, and the rest after. Those beyond the ends count as zero.
struct Lrn {
  static constexpr std::string_view kName = "lrn";
  int64_t size;
  double alpha;
  double beta;
  double bias;
  static auto fields() {
    return std::tuple{Field{"size", &Lrn::size}, Field{"alpha", &Lrn::alpha},
                      Field{"beta", &Lrn::beta}, Field{"bias", &Lrn::bias}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// The axes may be negative in these.
Value softmax(Value x, int64_t axis);
Value log_softmax(Value x, int64_t axis);
/// `gamma` and `beta` are optional, and may have any shape that broadcasts to x.
Value layer_norm(Value x, int64_t axis, double epsilon, Value gamma = {}, Value beta = {});
/// (x - mean) / sqrt(variance + epsilon), over any axes.
Value standardise(Value x, const Ints& axes, double epsilon);
/// x / sqrt(mean of squares + epsilon)
Value rms_norm(Value x, const Ints& axes, double epsilon);

}  // namespace pippin
