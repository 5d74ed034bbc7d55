#pragma once

#include "runtime/gemm.h"

namespace pippin::simd {

/// On one core, with the widest vectors that the processor has.
void sgemm(const Product<float>& product);

}  // namespace pippin::simd
