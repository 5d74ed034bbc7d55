#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/dtype.h"

namespace pippin {

using Bytes = std::span<const std::byte>;

/// Converts `count` numbers or bools. The pointers need no alignment.
///
/// To a float: rounds to nearest even; too large a value becomes infinity, or NaN in a type without
/// one. Float to integer: truncates, saturates at 64 bits, and takes NaN to 0. Integers wrap.
void convert_elements(const std::byte* source, DType from, std::byte* target, DType to,
                      int64_t count);

/// Spreads fields of `bits` (at most 8), packed from each byte's low bit, to one a byte.
void unpack_bits(Bytes packed, int bits, bool sign_extend, std::span<std::byte> elements);
/// The reverse. `packed` is zero to begin with.
void pack_bits(Bytes elements, int bits, std::span<std::byte> packed);

}  // namespace pippin
