#pragma once

#include "ir/graph.h"

namespace pippin {

/// The Attention that ends in this node, with its scale, cap, causality and shared heads. Null if
/// there is none.
Value recognise_attention(const Node& node);
/// Likewise a Rotary that pairs the two halves of a head.
Value recognise_rotary(const Node& node);

/// Makes a plain Attention, one without attributes, of each that is spelled out and has no cap.
void fuse_attention(Graph& graph);

}  // namespace pippin
