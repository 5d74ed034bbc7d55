#pragma once

#include "ir/graph.h"

namespace pippin {

/// Whether the graph's weights are few enough to be held as fp32 without a thought for memory.
bool has_small_weights(const Graph& graph);

/// The lowered `graph` in the form that runs fastest: its pictures are channels-last from their
/// first convolution to their last, and its weights are packed. Only the results keep their
/// meaning.
Graph arranged_for_speed(const Graph& graph);

}  // namespace pippin
