#pragma once

#include "targets/placement.h"

namespace pippin {

/// Holds each op of the package at `path` against the rules in docs/neural-engine.md.
Placement estimate_placement(const std::string& path);

}  // namespace pippin
