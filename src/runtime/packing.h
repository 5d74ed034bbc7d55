#pragma once

#include "runtime/own_ops.h"

namespace pippin {

/// A recipe for the second input of `layer`, from weights [filters, channels, kernel...] or their
/// transpose. `bias` may be null.
Constant packed_weights(const PackedLayer& layer, const Constant& weights, const Constant* bias);

}  // namespace pippin
