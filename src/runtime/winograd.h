// A 3 by 3 convolution with 16 products for each 2 by 2 outputs in place of 36. Its factors are
// powers of two, so whole numbers stay exact. An infinite input gives NaN.
#pragma once

#include "runtime/own_ops.h"
#include "runtime/pixels.h"
#include "runtime/simd/packed.h"

namespace pippin {

inline constexpr int64_t kWinogradTerms = 16;

/// Whether it is a plain 3 by 3 window, on enough channels and pixels for the transforms to pay.
bool suits_winograd(const PackedLayer& layer, const Dim& pixels);

/// A packed matrix for each term, from the packed weights of the plain product.
Tensor terms_of_weights(const Tensor& packed);

void convolve_by_winograd(const PixelWindow& window, const simd::Floats& x, const Tensor& terms,
                          int64_t filters, const simd::BoundedOutlet& result);

}  // namespace pippin
