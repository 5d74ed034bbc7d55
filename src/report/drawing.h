#pragma once

#include "ir/model.h"

namespace pippin {

/// Draws the graph with its types as Graphviz source, or as a picture (through `dot`) if `path`
/// ends so.
void draw(const Model& model, const std::string& path);

}  // namespace pippin
