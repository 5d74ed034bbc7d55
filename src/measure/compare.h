#pragma once

#include "base/tensor.h"

namespace pippin {

struct OutputCheck {
  std::string name;
  double max_error = 0;
  double snr = 0;  ///< In dB, and infinite where the two are equal.
  /// Empty if the output passed.
  std::string problem = {};
};

Shape without_ones(Shape shape);

/// Whether no element is infinite or NaN.
bool is_finite(const Tensor& tensor);

/// Compares what `got` holds with `want`. Integers, bools and strings must be equal.
OutputCheck compare(const std::string& name, const Tensor& want, const Tensor& got, double min_snr);

}  // namespace pippin
