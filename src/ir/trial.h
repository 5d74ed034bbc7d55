// Tells whether a graph with flexible inputs can run at given shapes, from its type rules alone.
#pragma once

#include <string>

#include "ir/builder.h"

namespace pippin {

struct ShapeTrial {
  std::string failure;   ///< Empty if every node takes its inputs.
  bool empties = false;  ///< A tensor that has elements at other shapes has none.
};

/// `shapes` has one entry a parameter. An empty one leaves that parameter's type as it is.
ShapeTrial try_shapes(const Graph& graph, const std::vector<Shape>& shapes, const Folder* folder);

/// Whether a tensor of this shape can be of the type.
bool admits(const Type& type, const Shape& shape);

}  // namespace pippin
