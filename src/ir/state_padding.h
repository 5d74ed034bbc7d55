#pragma once

#include <cstdint>

namespace pippin {

/// The Neural Engine is reported to fail on a state whose last size is no multiple of this.
inline constexpr int64_t kStateAlignment = 32;

/// What a last size of `width` lacks to be such a multiple.
constexpr int64_t state_padding(int64_t width) {
  return (kStateAlignment - width % kStateAlignment) % kStateAlignment;
}

}  // namespace pippin
