#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// The first node whose 64-bit arithmetic on inputs could leave 32 bits, for inputs within their
/// ranges. One that it computes with, and whose range is not known, is assumed to stay below 2^24,
/// and its port then says so.
std::vector<Obstacle> find_overflow(Model& model);

}  // namespace pippin
