#pragma once

#include "ir/graph.h"
#include "ops/opaque.h"

namespace pippin {

/// The first 64-bit arithmetic whose own constants take usual inputs beyond 32 bits, as a hash's
/// do. A product that only indexes is let be, since it must fit its table.
std::vector<Obstacle> find_overflow(const Graph& graph);

}  // namespace pippin
