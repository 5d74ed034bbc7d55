// Makes a decoder that takes one position a call take several.
#pragma once

#include "ir/model.h"

namespace pippin {

/// `model` keeps its caches whole, and takes one position along `axis` of its first input. Its
/// outputs become those of `length` calls in turn, computed at once: all the new keys and values
/// are written first, and each position hides those after it as it hides any that are not in use.
void widen_step(Model& model, int64_t axis, int64_t length);

}  // namespace pippin
