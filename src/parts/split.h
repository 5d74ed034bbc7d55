// Splits a model at its layers.
#pragma once

#include "ir/module.h"

namespace pippin {

/// Modules that each have all the functions, and at most `budget` bytes of weights. A part takes
/// those of the model's inputs that it reads, and outputs of earlier parts under their own names.
/// The last gives the model's outputs. Each state belongs to one part.
///
/// Refuses a model for which that cannot be had. Its graphs are tidy, and ready to be written.
std::vector<Module> split_into_parts(const Module& module, int64_t budget);

}  // namespace pippin
