#pragma once

#include "ir/graph.h"

namespace pippin {

/// A Rule that removes what changes nothing, and merges runs of casts, reshapes and transposes. It
/// makes no op harder for a target, so it may run at any stage.
Values simplify(const Node& node);

}  // namespace pippin
