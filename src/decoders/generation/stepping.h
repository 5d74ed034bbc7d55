#pragma once

#include "engines/engine.h"

namespace pippin {

/// Runs a source as the stateful model that `Decoder` makes of it would be run: its caches
/// go from one call to the next, and start empty.
std::unique_ptr<Engine> stepping(const Model& source, std::unique_ptr<Engine> engine);

}  // namespace pippin
