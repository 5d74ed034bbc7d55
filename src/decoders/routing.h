// Gives fixed shapes to a mixture of experts that picks out each expert's tokens.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// Each such expert then computes every token, and adds its results for those that chose it.
/// Refuses one in which the tokens meet. `graph` is tidy.
void run_experts_on_all_tokens(Graph& graph);

}  // namespace pippin
