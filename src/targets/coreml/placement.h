#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// The nodes of a model that is ready to be written as an ML Program which are likely to run off
/// the Neural Engine, each with the reason and what would help. It is an estimate from public
/// reports: only a device decides.
std::vector<Obstacle> likely_off_neural_engine(const Model& model);

}  // namespace pippin
