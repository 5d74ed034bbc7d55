#pragma once

#include "compression/probing/stages.h"

namespace pippin {

/// Adds seeded crops and flips of the samples' pictures, and their sounds at other levels and
/// times, until there are `count`. Those of a model with state, or with neither, stay as they are.
/// `surveyed` are the model's inputs with their meanings.
void add_variations(std::vector<Sequence>& samples, int64_t count, const Model& model,
                    const std::vector<Port>& surveyed);

}  // namespace pippin
