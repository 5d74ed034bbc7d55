// Attention that keeps one matrix a head in place of a cache.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// For each token in turn: the state is multiplied by `kept`, gains the outer product of the key
/// and the value, and is read by the queries. With `rates`, the value is first replaced by that
/// share of its difference from what the state holds for the key.
///
/// `queries` is [batch, tokens, heads, queries a head, depth], `keys` [batch, tokens, heads,
/// depth], `values` [batch, tokens, heads, size] and `state` [batch, heads, depth, size]. The
/// optional `kept` and `rates` broadcast to the state for each of [batch, tokens]. All but the
/// state are fp32.
///
/// Gives what was read, as [batch, tokens, heads * queries a head * size], and the last state.
struct LinearAttention {
  static constexpr std::string_view kName = "linear_attention";
  bool gives_states = false;  ///< A third result has the state after each token.
  static auto fields() { return std::tuple{Field{"gives_states", &LinearAttention::gives_states}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(Value queries, Value keys, Value values, Value state, Value kept, Value rates) const;
  Values decompose(Value queries, Value keys, Value values, Value state, Value kept,
                   Value rates) const;
};

}  // namespace pippin
