// Functions that several formats have, and that are built from other ops.
#pragma once

#include "ops/image.h"

namespace pippin {

/// x in at least fp32, if it is a float.
Value widened(Value x);

/// log(1 + x). It is an op so that a target can tell whether its types keep the digits of x.
struct Log1p {
  static constexpr std::string_view kName = "log1p";
  static constexpr unsigned kTraits = kElementwise;
  static Facts facts() { return {AxisMap::elementwise()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// Whether the node is a Log1p of a model's input in fp64, all of whose digits may count.
bool needs_fp64_input(const Node& node);

/// exp(x) - 1, which keeps its digits near zero.
Value expm1(Value x);

/// As a CumSum, but of products.
Value running_product(Value x, int64_t axis, bool exclusive, bool backward);
/// The logarithms of the running sums of exp(x), none of which overflows.
Value running_log_sum_exp(Value x, int64_t axis);

/// Of the matrices in the last two axes, whose size is fixed.
Value inverse(Value x);

/// Samples channels-last `pictures` within each of `boxes` [n, 4], on a grid of `size` that ends at
/// the corners. A box is y1, x1, y2, x2 from 0 to 1, and lies in the picture that `owners` names.
Value crop_and_resize(Value pictures, Value boxes, Value owners, const Ints& size,
                      Resize::Mode mode, double outside);

}  // namespace pippin
