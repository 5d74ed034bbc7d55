#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace pippin {

/// Makes a model that computes in fp16 compute in fp32. Its inputs and outputs keep their types,
/// and a cast to fp16 that the model asks for still rounds.
void compute_in_fp32(Graph& graph);

/// Makes fp32 nodes compute in fp16, but for those in `kept` and those that fp16 is known to ruin:
/// arithmetic on sizes and indices, and nodes with a constant that fp16 cannot hold. Attention
/// masks are clamped to a value that it can. Inputs and outputs keep their types.
void compute_in_fp16(Graph& graph, const std::unordered_set<const Node*>& kept = {});

}  // namespace pippin
