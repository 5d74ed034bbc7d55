#pragma once

#include "ir/graph.h"

namespace pippin {

/// The rewrites that help every target: simplification, layout and fusion. `graph` is tidy.
void optimise(Graph& graph);

}  // namespace pippin
