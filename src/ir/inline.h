#pragma once

#include "ir/builder.h"

namespace pippin {

/// Adds a graph's nodes to a builder, and gives what stands for its results. An argument that no
/// node reads may be null.
Values inline_graph(Builder& b, const Graph& graph, const Values& arguments);

}  // namespace pippin
