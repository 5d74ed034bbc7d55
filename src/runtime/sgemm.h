#pragma once

#include "runtime/gemm.h"

namespace pippin::simd {

/// c += a * b on one core, with the widest vectors that the processor has.
void sgemm(GemmSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> c);

}  // namespace pippin::simd
