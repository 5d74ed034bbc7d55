#pragma once

#include "ir/graph.h"

namespace pippin {

/// The same results, with each value that `is_large` held divided by `factor`, a power of two. That
/// works through sums, products, moves and whatever else commutes with a scale, and ends for free
/// at a norm. Before any other op the value is multiplied back, by a node without a source.
Graph rescaled(const Graph& graph, const std::function<bool(Value)>& is_large, double factor);

}  // namespace pippin
