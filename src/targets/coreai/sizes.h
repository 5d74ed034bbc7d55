#pragma once

#include "ir/graph.h"

namespace pippin {

/// Computes each intermediate tensor's shape from the inputs' sizes, where it follows from those.
/// The writer can then put all arithmetic on sizes first, where Apple's runtime loses none of it.
void compute_shapes_from_inputs(Graph& graph);

}  // namespace pippin
