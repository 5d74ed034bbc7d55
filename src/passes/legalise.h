#pragma once

#include "ir/target.h"
#include "ops/opaque.h"

namespace pippin {

/// Whether the target takes every node as it is.
bool is_legal(const Graph& graph, const Target& target);

/// Rewrites the graph until the target takes every node, or no rewrite helps. Returns all the nodes
/// that it still objects to. `graph` is tidy.
std::vector<Obstacle> legalise(Graph& graph, const Target& target);

}  // namespace pippin
