#include "verification/judge/compare.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/lists.h"

namespace pippin {

bool is_finite(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return true;
  const std::vector<double> values = tensor.to_doubles();
  return std::all_of(values.begin(), values.end(),
                     [](double value) { return std::isfinite(value); });
}

OutputCheck compare(const std::string& name, const Tensor& want, const Tensor& got,
                    double min_snr) {
  const bool lined_up = without_ones(want.shape()) == without_ones(got.shape());
  if (want.shape() != got.shape() && !lined_up) {
    return {name, INFINITY, -INFINITY,
            fmt::format("shape {}, expected {}", got.shape(), want.shape())};
  }
  if (want.dtype() == DType::kString || got.dtype() == DType::kString) {
    if (want == got.reshaped(want.shape())) return {name, 0, INFINITY};
    return {name, INFINITY, -INFINITY, "the strings differ"};
  }
  const std::vector<double> expected = want.to_doubles();
  const std::vector<double> actual = got.to_doubles();
  OutputCheck check{name};
  double signal = 0;
  double noise = 0;
  int64_t unequal = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::isfinite(expected[i])) signal += expected[i] * expected[i];
    if (expected[i] == actual[i] || (std::isnan(expected[i]) && std::isnan(actual[i]))) continue;
    const double difference = std::abs(expected[i] - actual[i]);
    const double error = std::isnan(difference) ? INFINITY : difference;
    check.max_error = std::max(check.max_error, error);
    noise += error * error;
    ++unequal;
  }
  check.snr = noise == 0 ? INFINITY : 10 * std::log10(signal / noise);
  // Bytes are most often quantised reals, which may land on the next level.
  const bool exact =
      !is_float(want.dtype()) &&
      !(is_integer(want.dtype()) && bit_width(want.dtype()) == 8 && check.max_error <= 1);
  if (std::isinf(check.max_error)) {
    check.problem = "infinities or NaNs differ";
  } else if (exact && unequal > 0) {
    check.problem = fmt::format("{} of {} values differ", unequal, expected.size());
  } else if (check.snr < min_snr) {
    check.problem = fmt::format("below {:g} dB", min_snr);
  }
  return check;
}

}  // namespace pippin
