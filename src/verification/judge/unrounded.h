#pragma once

#include "ir/graph.h"

namespace pippin {

/// The graph without the rounding of its quantised activations. Its distance from the graph itself
/// is the noise of quantisation, which any change in a last digit sets off anew.
Graph without_rounding(const Graph& graph);

}  // namespace pippin
