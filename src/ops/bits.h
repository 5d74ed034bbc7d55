// Numbers as the bits that hold them.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// The same bits as another type of that width.
struct BitCast {
  static constexpr std::string_view kName = "bit_cast";
  static constexpr unsigned kTraits = kElementwise;
  DType to;
  static auto fields() { return std::tuple{Field{"to", &BitCast::to}}; }
  static Facts facts() { return {AxisMap::elementwise()}; }
  Type infer(Value x) const;
  /// A table of all patterns, for unsigned integers of up to 16 bits.
  Value decompose(Value x) const;
};

/// Between integers, this is a Cast.
Value bit_cast(Value x, DType to);

/// The fields of `width` bits in unsigned `words`, low ones first, along a new `axis`.
Value bit_fields(Value words, int64_t width, int64_t axis);

}  // namespace pippin
