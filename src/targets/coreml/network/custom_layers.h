#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// Makes a CustomLayer, with a notice, of each node that could not be read, and of each that
/// `must_go` picks. A node whose results have no known shape stays, with that as its reason.
void make_custom_layers(Model& model, const std::function<bool(const Node&)>& must_go);

}  // namespace pippin
