#pragma once

#include "verification/judge/parts.h"

namespace pippin {

struct Difference {
  /// Infinite if the shapes differ, or strings, or where infinities and NaNs are.
  double max_error = 0;
  Power power = {};
  /// Why the two are not equal, if that is no matter of degree.
  std::string problem = {};

  /// In dB, and infinite where the two are equal.
  double snr() const { return std::isinf(max_error) ? -INFINITY : power.snr(); }
};

/// Compares what `got` holds with `want`, as a whole and whatever their axes of size 1. Integers,
/// bools and strings must be equal. For a verdict on a model's output there is `Judge`.
Difference compare(const Tensor& want, const Tensor& got);

}  // namespace pippin
