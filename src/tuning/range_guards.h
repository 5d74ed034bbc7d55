// What must stay in fp32 because nothing bounds it, found from the ranges of a graph's values.
#pragma once

#include "ir/model.h"
#include "tuning/precision.h"

namespace pippin {

/// Whether something other than a guess tells how large the input's values are.
bool has_known_range(const Port& input);

/// A front end up to its logarithm or its own normalisation, an index that is held as a float, and
/// a sum over a long axis.
KeptNodes range_guards(const Model& model);

}  // namespace pippin
