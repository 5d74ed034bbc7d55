#pragma once

#include "ir/model.h"

namespace pippin {

/// Pads the last axis of each state by its `state_padding`. The graph reads only the part that it
/// read before.
void pad_states(Model& model);

}  // namespace pippin
