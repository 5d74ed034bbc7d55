// A Hadamard rotation of a layer's inputs, with its inverse folded into the weights. It spreads a
// few large inputs or weights over their neighbours, so that one table of levels suits them all.
#pragma once

#include <span>

#include "base/constant.h"

namespace pippin {

/// So many neighbouring columns are mixed. Its root is a power of two, so the matrix is exact.
inline constexpr int64_t kRotationBlock = 64;

/// Rotates each block of items, which are `width` numbers each. It is its own inverse.
void rotate_blocks(std::span<float> numbers, int64_t width = 1);

/// What does the same to a block, in fp32.
const Constant& rotation_matrix();

}  // namespace pippin
