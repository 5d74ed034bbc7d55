#pragma once

#include "ir/graph.h"

namespace pippin {

/// Removes transposes. Ops that work in any order of axes, such as sums, pads and joins, form
/// islands among those that need one order, and each island takes the order that leaves the fewest
/// transposes on its shores. So a channels-last convolutional network keeps them only at its inputs
/// and outputs. The number of transposes never grows. `graph` is tidy, before and after.
void sink_transposes(Graph& graph);

}  // namespace pippin
