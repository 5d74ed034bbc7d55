#pragma once

#include "targets/placement.h"

namespace pippin {

/// Holds each op of the package at `path` against the rules in docs/neural-engine.md. Of
/// several functions, it tells of the one that fares worst, unless `function` names one.
Placement estimate_placement(const std::string& path, const std::string& function = {});

}  // namespace pippin
