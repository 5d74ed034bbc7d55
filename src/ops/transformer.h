// Ops that language models are made of.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// x / sqrt(mean of squares + epsilon), along the last axis.
struct RmsNorm {
  static constexpr std::string_view kName = "rms_norm";
  double epsilon;
  static auto fields() { return std::tuple{Field{"epsilon", &RmsNorm::epsilon}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
  /// The layer norm of x beside -x, whose mean is zero. No square is ever held in x's type.
  Value by_layer_norm(Value x) const;
};

/// softmax(queries * keys transposed / sqrt(depth) + mask) * values, on the last two axes. The axes
/// before those are the same in all three. The optional mask broadcasts to the scores.
struct Attention {
  static constexpr std::string_view kName = "attention";
  Facts facts(const Node& node) const;
  Type infer(Value queries, Value keys, Value values, Value mask) const;
  Value decompose(Value queries, Value keys, Value values, Value mask) const;
};

/// x, with `update` in place of the box from `starts` up to `ends`. Both have one entry an axis,
/// and the box has the shape of `update`.
struct SliceUpdate {
  static constexpr std::string_view kName = "slice_update";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value update, Value starts, Value ends) const;
  Value decompose(Value x, Value update, Value starts, Value ends) const;
};

}  // namespace pippin
