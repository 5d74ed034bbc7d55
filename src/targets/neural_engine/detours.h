// Other spellings for nodes that would take a model off the Neural Engine and back. The rules are
// in docs/neural-engine.md.
#pragma once

#include "ir/graph.h"
#include "ir/target.h"

namespace pippin {

/// Rewrites each such node whose results can be had from ops that stay. A node that the target has
/// a good op for is left as it is. `graph` is tidy.
void avoid_detours(Graph& graph, const Target& target);

}  // namespace pippin
