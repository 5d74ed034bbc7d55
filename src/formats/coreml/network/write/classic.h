// Parts of the older layers that more than one lowering spells.
#pragma once

#include "formats/coreml/network/write/emitter.h"
#include "ops/conv.h"
#include "ops/reduce.h"

namespace pippin::coreml::nn {

/// alpha * x + beta
Layer linear_activation(double alpha, double beta);
/// max(scale * x, lowest)
Layer threshold(double lowest, double scale = 1);

/// A BorderAmounts message, from top, left, bottom and right.
wire::Writer borders(const Ints& amounts);
/// Channels-first data as [leading..., C, H, W]. One spatial axis becomes the width.
Dims as_planes(Emitter& out, Value batch_holder, const Dims& shape);
/// All of a convolution's parameters but its weights.
wire::Writer convolution_geometry(const Conv& op, const Node& node);

/// Refuses a kind that the layer lacks. `axes` is one of pb::reduce's.
Layer reduction(const Reduce& op, DType dtype, int axes);

/// What a slice with constant bounds takes of one axis, whose size is fixed.
struct AxisSlice {
  int64_t axis;
  int64_t first;
  int64_t count;
  int64_t step;
};
/// Refuses if the bounds or the sizes are not fixed, or if a step is negative.
std::vector<AxisSlice> forward_slices(const Node& node);
/// `index` is kChannels, kHeight or kWidth.
Blob slice_blob(Emitter& out, const Blob& blob, int64_t index, const AxisSlice& part);

}  // namespace pippin::coreml::nn
