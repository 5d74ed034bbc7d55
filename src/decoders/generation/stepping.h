#pragma once

#include "engines/engine.h"

namespace pippin {

/// Runs a source as `written`, the stateful model that `Decoder` made of it, would be run: its
/// caches and memories go from one call to the next, and start empty.
std::unique_ptr<Engine> stepping(const Model& source, const Model& written,
                                 std::unique_ptr<Engine> engine);

/// Adds those that the decoder takes and the arrays lack, for `count` positions after `past`.
void add_mask_and_positions(Arrays& feeds, const std::vector<Port>& inputs, int64_t past,
                            int64_t count);

}  // namespace pippin
