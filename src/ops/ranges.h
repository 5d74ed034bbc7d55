// Interval arithmetic: the rules that ops name in their facts.
#pragma once

#include "ir/graph.h"

namespace pippin {

Interval unary_range(const Node& node, const Intervals& inputs);
Interval activation_range(const Node& node, const Intervals& inputs);
/// Integers do not wrap here, so that an overflow shows.
Interval binary_range(const Node& node, const Intervals& inputs);
Interval cast_range(const Node& node, const Intervals& inputs);

Interval reduction_range(const Node& node, const Intervals& inputs);
Interval running_sum_range(const Node& node, const Intervals& inputs);
/// For a result that is an index along the axis that the op works along.
Interval index_range(const Node& node, const Intervals& inputs);

/// For means of the first input's elements, and of padding.
Interval average_range(const Node& node, const Intervals& inputs);
Interval probability_range(const Node& node, const Intervals& inputs);
/// For standardised values, times an optional second input, plus an optional third.
Interval norm_range(const Node& node, const Intervals& inputs);

}  // namespace pippin
