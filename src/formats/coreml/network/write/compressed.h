#pragma once

#include "ir/graph.h"
#include "wire/writer.h"

namespace pippin::coreml::nn {

/// Whether the value is large weights in a form that a network has: a palette, or signed levels
/// with one scale for each position along the first axis.
bool is_compressed(Value weights);

/// Whether the node's layer can hold its second input in such a form.
bool takes_compressed_weights(const Node& node);
/// A copy of the node that reads floats in place of such weights.
Values with_expanded_weights(const Node& node);

/// Their WeightParams message.
wire::Writer compressed_weights(Value weights);

}  // namespace pippin::coreml::nn
