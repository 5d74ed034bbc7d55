// Apple's own converter leaves no number of 64 bits in a model, and says that Core AI takes none.
#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// Gives the ports types of 32 bits, and casts between those and what the graph computes in.
void narrow_core_ai_ports(Model& model);

/// Legalises a graph whose 64-bit numbers are still to be narrowed.
Obstacles legalise_before_narrowing(Graph& graph);

/// Leaves a legal graph that computes in at most 32 bits, or tells what needs more.
Obstacles narrow_for_core_ai(Model& model);

}  // namespace pippin
