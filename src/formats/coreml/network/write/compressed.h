#pragma once

#include "ir/graph.h"
#include "wire/writer.h"

namespace pippin::coreml::nn {

/// Whether the value is weights as `compress_weights` leaves them for a network: a palette, or
/// signed levels with one scale for each position along the first axis.
bool is_compressed(Value weights);

/// Their WeightParams message.
wire::Writer compressed_weights(Value weights);

}  // namespace pippin::coreml::nn
