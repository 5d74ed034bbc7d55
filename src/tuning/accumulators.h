// Apple's formats hold state in fp16, in which a counter sticks at 2048.
#pragma once

#include "ir/model.h"
#include "tuning/precision.h"

namespace pippin {

/// Gives each state that its next value is added to two more: the multiples of 1024 in it, and what
/// rounding takes from the rest. Together the three have about the digits of fp32.
Notices widen_accumulators(Model& model);

/// The nodes that read, add to and write such a state.
KeptNodes accumulator_guards(const Graph& graph);

}  // namespace pippin
