#pragma once

#include <cstddef>
#include <cstdint>

namespace pippin {

/// Transposes a dense matrix of elements of `width` bytes into one whose rows start `stride`
/// elements apart. Both are aligned for their elements.
void transpose_elements(const std::byte* source, int64_t rows, int64_t columns, int64_t width,
                        std::byte* target, int64_t stride);

}  // namespace pippin
