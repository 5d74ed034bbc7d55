#pragma once

#include "ir/graph.h"

namespace pippin {

/// Whether the node is a scatter that puts each update in its own place and so gives just the
/// updates, as exporters spell x[:] = y.
bool assigns_everything(const Node& node);

}  // namespace pippin
