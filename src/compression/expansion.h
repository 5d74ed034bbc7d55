#pragma once

#include "ir/module.h"

namespace pippin {

/// Makes floats of the layers' weights that the source has quantised or palettised, so that they
/// can be rounded anew. No weight is read. A function that rounds its activations too stays as it
/// is.
void expand_weights(Module& module);

}  // namespace pippin
