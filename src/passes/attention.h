#pragma once

#include "ir/graph.h"

namespace pippin {

/// Makes an Attention of each product of a softmax of scaled, masked products.
void fuse_attention(Graph& graph);

}  // namespace pippin
