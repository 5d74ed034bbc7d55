#pragma once

#include "base/tensor.h"

namespace pippin {

struct OutputCheck {
  std::string name;
  double max_error = 0;
  double snr = 0;  ///< In dB, and infinite where the two are equal.
  /// Empty if the output passed.
  std::string problem = {};
  /// What is held against the bar: the least of `snr` and those of the output's parts, each with
  /// its allowance. Minus infinity for a problem that is no matter of degree.
  double judged_snr = 0;
};

/// Whether no element is infinite or NaN.
bool is_finite(const Tensor& tensor);

/// Compares what `got` holds with `want`, as a whole and whatever their axes of size 1. Integers,
/// bools and strings must be equal. For a verdict on a model's output there is `judge`.
OutputCheck compare(const std::string& name, const Tensor& want, const Tensor& got, double min_snr);

}  // namespace pippin
