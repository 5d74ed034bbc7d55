#pragma once

#include "ir/graph.h"

namespace pippin {

/// A Rule that merges a node with those before it into one op.
Values fuse(const Node& node);

/// Its two halves. Each gives null if the node ends none of its patterns.

/// Pads, transposes and constant scales and shifts go into the layer beside them.
Value fold_into_layer(const Node& node);
/// Layer and RMS norms, GELU, SiLU, hard swish, the shuffles, attention and rotary embeddings, as
/// exporters spell them out.
Value recognise_spelled_op(const Node& node);
/// An imputer of text goes into the encoder that follows it.
Value fold_text_imputer(const Node& node);
/// A slice of the first boxes that suppression keeps becomes its limit too.
Value limit_suppression(const Node& node);

}  // namespace pippin
