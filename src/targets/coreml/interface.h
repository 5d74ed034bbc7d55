#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

struct InterfaceLimits {
  bool has_fp16;
};

/// Makes each input and output an array that Core ML can pass: int32, fp32 or fp16, of rank 1 or
/// more. A sequence of known length becomes one output an item. Each change gets a notice.
std::vector<Obstacle> fit_interface(Model& model, const InterfaceLimits& limits);

}  // namespace pippin
