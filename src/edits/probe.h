// What values a model's outputs take, where an interface depends on it.
#pragma once

#include "ir/model.h"

namespace pippin {

/// Whether the graph's ops keep the result from 0 to 1, whatever the inputs.
bool stays_within_one(const Model& model, size_t output);

/// The lowest and the highest value of each output on a test picture. Empty unless all inputs are
/// images and the model runs.
Intervals ranges_on_test_picture(const Model& model);

}  // namespace pippin
