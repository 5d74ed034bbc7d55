#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// Makes every integer int32, and every float that is not fp16 fp32. Narrower integers still wrap
/// as they did, and quantised data keeps its type. A constant that int32 cannot hold is saturated
/// where it only bounds something, and is an obstacle elsewhere.
std::vector<Obstacle> narrow_to_32_bits(Model& model);

}  // namespace pippin
