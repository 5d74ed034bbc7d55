#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// Core ML loads a model at its default shapes. Gives each input with a range, unless it has one, a
/// small default at which the model runs. It is an obstacle if none is found.
std::vector<Obstacle> choose_usual_shapes(Model& model);

}  // namespace pippin
