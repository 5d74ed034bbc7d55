// Squares overflow fp16 from 256 on, though the root of their sum mostly fits.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// Takes each such root of values that have been divided by the largest of them.
void scale_before_squaring(Graph& graph);

/// Whether x is the square of such a quotient, and so at most 1.
bool is_scaled_square(Value x);

}  // namespace pippin
