#pragma once

#include "ir/builder.h"

namespace pippin {

/// The product of the matrices in the last two axes. The axes before those broadcast.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  bool transpose_a = false;
  bool transpose_b = false;
  static auto fields() {
    return std::tuple{Field{"transpose_a", &MatMul::transpose_a},
                      Field{"transpose_b", &MatMul::transpose_b}};
  }
  Facts facts(const Node& node) const;
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value a, Value b) const;
  /// As a sum of products, for element types that a target cannot multiply as matrices.
  Value decompose(Value a, Value b) const;
};

/// x [..., in] times `weight` [out, in] transposed, plus an optional `bias` [out].
struct Linear {
  static constexpr std::string_view kName = "linear";
  Facts facts(const Node& node) const;
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x, Value weight, Value bias) const;
  Value decompose(Value x, Value weight, Value bias) const;
};

/// As in NumPy: either may be a vector.
Value matmul(Value a, Value b);
/// a times b transposed.
Value matmul_transposed(Value a, Value b);
inline Value linear(Value x, Value weight, Value bias = {}) {
  return x.builder().add(Linear{}, x, weight, bias);
}
/// As in NumPy, with ellipses, diagonals and an implicit result.
Value einsum(std::string_view equation, const Values& operands);
/// Of the matrices in the last two axes, whose size is fixed.
Value determinant(Value x);

}  // namespace pippin
