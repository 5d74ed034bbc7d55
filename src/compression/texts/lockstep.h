#pragma once

#include "ir/graph.h"

namespace pippin {

/// A graph that makes `count` runs of another at once. It takes the first run's inputs, then the
/// second's, and gives their results likewise. The runs meet only in their products with weights,
/// which are then read once for all.
Graph in_lockstep(const Graph& graph, int64_t count);

}  // namespace pippin
