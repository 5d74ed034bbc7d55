#pragma once

#include "ir/graph.h"

namespace pippin {

/// Some loops collect their results in a tensor that starts empty, or in a sequence that is then
/// joined. Each becomes a tensor that starts with one spare row, which is cut off after the loop.
void collect_in_tensors(Graph& graph);

}  // namespace pippin
