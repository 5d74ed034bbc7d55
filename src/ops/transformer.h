// Ops that language models are made of.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// x / sqrt(mean of squares + epsilon) * gamma, along the last axis. `gamma` is an optional vector.
struct RmsNorm {
  static constexpr std::string_view kName = "rms_norm";
  double epsilon;
  static auto fields() { return std::tuple{Field{"epsilon", &RmsNorm::epsilon}}; }
  static Facts facts();
  Type infer(Value x, Value gamma) const;
  /// The squares are taken in at least fp32, where they cannot overflow.
  Value decompose(Value x, Value gamma) const;
  /// The layer norm of x beside -x, whose mean is zero. No square is ever held in x's type.
  Value by_layer_norm(Value x, Value gamma) const;
};

/// softmax(queries * keys transposed * scale + mask) * values, on the last two axes.
///
/// The axes before those are the same in all three, but that on the nearest, the heads, runs of
/// queries may share keys and values. The optional mask broadcasts to the scores: numbers are
/// added, and false hides a key. Query i stands at key i + `offset`, an optional int64 that
/// broadcasts too.
struct Attention {
  static constexpr std::string_view kName = "attention";
  double scale = 0;     ///< Zero stands for 1 / sqrt(depth).
  double cap = 0;       ///< If positive, a score s becomes cap * tanh(s / cap), before the mask.
  bool causal = false;  ///< A query sees no key after its own position,
  int64_t window_before = -1;  ///< and at most so many before it
  int64_t window_after = -1;   ///< and after it. A negative number sets no limit.
  /// A query that sees no key gives zeros. Otherwise its result is not defined.
  bool zeroes_blind = false;
  static auto fields() {
    return std::tuple{Field{"scale", &Attention::scale},
                      Field{"cap", &Attention::cap},
                      Field{"causal", &Attention::causal},
                      Field{"window_before", &Attention::window_before},
                      Field{"window_after", &Attention::window_after},
                      Field{"zeroes_blind", &Attention::zeroes_blind}};
  }
  bool operator==(const Attention& other) const = default;
  Facts facts(const Node& node) const;
  Type infer(Value queries, Value keys, Value values, Value mask, Value offset) const;
  Value decompose(Value queries, Value keys, Value values, Value mask, Value offset) const;

  struct Stages {
    Value scores;
    Value capped;
    Value masked;
    Value weights;
    Value result;
  };
  /// The decomposition, with the values on its way.
  Stages stages(Value queries, Value keys, Value values, Value mask, Value offset) const;

  bool has_window() const { return window_before >= 0 || window_after >= 0; }
  /// `mask`, which may be null, with the keys hidden that are out of a query's reach.
  Value with_reach(Value mask, Value queries, Value keys, Value offset) const;
};

/// A mask of either kind, or null, with those keys hidden too that are not `visible`.
Value hide_keys(Value mask, Value visible);
/// The same attention, with causality and the window spelled out in its mask.
Values with_reach_in_mask(const Node& node);

/// Turns pairs of elements of x, which is [batch, heads, positions, size], each by its own angle.
///
/// The tables broadcast to [batch, positions, pairs], or are [rows, pairs] where the optional
/// `rows` picks one for each [batch, positions]. Elements after the first 2 * pairs stay as they
/// are.
struct Rotary {
  static constexpr std::string_view kName = "rotary";
  bool interleaved = false;  ///< Neighbours pair up. Otherwise the first half does with the second.
  static auto fields() { return std::tuple{Field{"interleaved", &Rotary::interleaved}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value cosines, Value sines, Value rows) const;
  Value decompose(Value x, Value cosines, Value sines, Value rows) const;
};

/// A cache [batch, heads, positions, size], as long as the longer of `past` and the scalar `total`:
/// each row's past up to `first` [batch, 1], then its new entries, then zeros.
struct ExtendCache {
  static constexpr std::string_view kName = "extend_cache";
  static constexpr int64_t kAxis = 2;

  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value past, Value now, Value first, Value total) const;
  Value decompose(Value past, Value now, Value first, Value total) const;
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
