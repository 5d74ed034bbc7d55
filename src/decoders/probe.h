// What only running a decoder shows of it.
#pragma once

#include "ir/model.h"

namespace pippin {

/// Runs a function for chunks, which has its positions along `axis`, at the end of its state. Gives
/// whether its first position is blind to the later ones. Fails if the model cannot go that far, as
/// when a table of positions is shorter.
bool probe_causality(const Model& model, int64_t axis, int64_t capacity);

}  // namespace pippin
