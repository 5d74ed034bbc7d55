// Vectorised conversion between fp32 and fp16. The pointers need no alignment.
#pragma once

#include <cstddef>

namespace pippin {

/// Each converts a leading part of the `count` elements, as many as whole vectors hold, and returns
/// how many: none on a processor that cannot round to nearest even in hardware.
size_t narrow_to_half(const std::byte* floats, std::byte* halves, size_t count);
size_t widen_from_half(const std::byte* halves, std::byte* floats, size_t count);

}  // namespace pippin
