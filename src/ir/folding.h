// What the builder can tell of a node without running the graph.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// The node's results as constants, or nothing if it cannot or should not be folded.
Values fold(const Node& node, const Folder& folder);

/// The elements of the node's one result, or nothing if it is not a small integer tensor or if none
/// of them is known.
Contents derive_contents(const Node& node, const Folder& folder);

}  // namespace pippin
