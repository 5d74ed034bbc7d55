// Remedies, as in remedies.h, for targets that lack some of the arithmetic.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// An integer FloorDiv, from a division that rounds toward zero.
Values floor_from_truncation(const Node& node);
/// Round, from Floor.
Values round_from_floor(const Node& node);
/// Abs, Min or Max, as a comparison and a Select.
Values by_selection(const Node& node);
/// An elementwise node whose inputs all have the shape of its result.
Values without_broadcasting(const Node& node);

/// A product, or a CumSum, along fixed axes, in a logarithmic number of elementwise steps.
Values product_by_halving(const Node& node);
Values sums_by_doubling(const Node& node);

}  // namespace pippin
