#pragma once

#include "ir/graph.h"

namespace pippin {

/// The Attention that ends in this node, with its scale, cap, causality and shared heads. Null if
/// there is none.
Value recognise_attention(const Node& node);
/// Likewise a Rotary that pairs the two halves of a head.
Value recognise_rotary(const Node& node);

/// The heads of which x repeats each several times in a row. Null if it does not.
Value shared_heads(Value x);
/// The softmax of which x is a copy with zeros for NaN, as PyTorch guards a query that sees no key.
/// Null if x is no such copy.
Value guarded_softmax(Value x);
/// Makes one node of each attention that is spelled out, with or without that guard.
void recognise_all_attention(Graph& graph);

/// Makes a plain Attention, one without attributes, of each that is spelled out and has no cap.
void fuse_attention(Graph& graph);

}  // namespace pippin
