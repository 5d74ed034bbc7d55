#pragma once

#include "ir/graph.h"

namespace pippin {

/// Moves a crop that follows a convolution behind the norm and activation that follow it, so that
/// those can fuse with the convolution. Returns whether any moved. `graph` is tidy.
bool delay_crops(Graph& graph);

}  // namespace pippin
