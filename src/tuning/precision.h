#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace pippin {

/// Nodes that stay in fp32, each with the reason.
using KeptNodes = std::unordered_map<const Node*, std::string>;

/// Makes a model that computes in fp16 compute in fp32. Its inputs and outputs keep their types,
/// and a cast to fp16 that the model asks for still rounds.
void compute_in_fp32(Graph& graph);

/// The nodes that fp16 is known to spoil, found without running anything: arithmetic on sizes and
/// indices, sums of squares, and nodes with a constant that fp16 cannot hold.
KeptNodes fp32_guards(const Graph& graph);

/// The graph with its fp32 nodes computing in fp16, but for those in `kept`. Attention masks are
/// clamped to a value that fp16 holds. Inputs and outputs keep their types.
Graph in_fp16(const Graph& graph, const KeptNodes& kept);

}  // namespace pippin
