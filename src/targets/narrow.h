#pragma once

#include "ir/model.h"
#include "ops/opaque.h"

namespace pippin {

/// Makes every integer int32, and every float that is not fp16 fp32. Narrower integers still wrap
/// as they did, and quantised data keeps its type. A constant that int32 cannot hold is saturated
/// where it only bounds something, and is an obstacle elsewhere.
std::vector<Obstacle> narrow_to_32_bits(Model& model);

/// The element types that a runtime computes in.
struct Narrowing {
  std::string_view runtime;
  DType (*narrowed)(DType dtype);
};

/// The same, for a runtime with other types. The parameters have theirs already.
std::vector<Obstacle> narrow_types(Model& model, const Narrowing& types);

}  // namespace pippin
