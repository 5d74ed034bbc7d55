#pragma once

#include "ir/model.h"

namespace pippin {

/// Pads the last axis of each state by its `state_padding`. The graph reads only the part that it
/// read before.
void pad_states(Model& model);

/// In a model with state, queries that share a head become further rows of that head. Core ML's
/// attention has no shared heads, and would otherwise read a copy of the cache for each query head.
void group_queries(Model& model);

}  // namespace pippin
