// Quantisation. A scale has the rank of the data. Along each axis its size divides the data's, and
// each entry covers a block of that many elements: so one form serves for a whole tensor, for each
// channel and for blocks. The optional zero point has the scale's shape.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// round(x / scale) + zero, saturated to the type `to`. Halves go to the even neighbour.
struct Quantize {
  static constexpr std::string_view kName = "quantize";
  DType to;
  static auto fields() { return std::tuple{Field{"to", &Quantize::to}}; }
  static Facts facts() { return {AxisMap::elementwise()}; }
  Type infer(Value x, Value scale, Value zero) const;
  Value decompose(Value x, Value scale, Value zero) const;
};

/// (data - zero) * scale, in the type of the scale. Weights stay small, as it is never folded.
struct Dequantize {
  static constexpr std::string_view kName = "dequantize";
  static constexpr unsigned kTraits = kNeverFolded;
  static Facts facts() { return {AxisMap::elementwise()}; }
  Type infer(Value data, Value scale, Value zero) const;
  Value decompose(Value data, Value scale, Value zero) const;
};

/// These also take a scale of one element, or a vector that runs along `axis`. A zero point of one
/// element serves for all.
Value quantize(Value x, Value scale, Value zero, DType to, int64_t axis = 0);
Value dequantize(Value data, Value scale, Value zero, int64_t axis = 0);

/// A scale or zero point with each entry repeated over its block, so that it broadcasts to `data`.
Value spread_blocks(Value parameter, Value data);

/// A constant, or weights that a Dequantize makes from constants.
bool is_weight(Value x);

/// The same as `transpose`, but quantised weights stay a Dequantize of constants.
Value transpose_weight(Value x, const Ints& perm);

}  // namespace pippin
