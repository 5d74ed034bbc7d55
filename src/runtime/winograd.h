#pragma once

#include "runtime/phases.h"
#include "runtime/simd/outlet.h"

namespace pippin {

/// Whether it is a plain 3 by 3 window, on enough channels and positions for the transforms to pay.
bool suits_winograd(const SlidingWindow& window, const Shape& weight);

/// A convolution of one group, with 16 products for each 2 by 2 outputs in place of 36. Its factors
/// are powers of two, so whole numbers stay exact. An infinite input gives NaN.
void convolve_by_winograd(const SlidingWindow& window, const simd::Floats& x,
                          const simd::Floats& weight, const simd::Outlet& outlet);

}  // namespace pippin
