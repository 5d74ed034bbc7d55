// The learned weights of convolutions, products and embeddings.
#pragma once

#include "ir/graph.h"
#include "passes/pass.h"

namespace pippin {

/// Null unless the node has large float weights.
const Constant* large_weights(const Node& node);

/// A copy of the node that reads other weights.
Values with_weights(const Node& node, Value weights);

/// Makes one constant of an embedding table and a product's weights that hold the same numbers.
void tie_weights(Graph& graph);

/// Makes one constant of those that hold the same numbers, in a module of several functions.
Pass share_weights_pass();

}  // namespace pippin
