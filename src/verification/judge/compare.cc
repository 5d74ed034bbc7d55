#include "verification/judge/compare.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"

namespace pippin {
namespace {

/// Gives how many elements differ.
template <class T>
int64_t compare_as(const Tensor& want, const Tensor& got, Difference& difference) {
  const Tensor expected = want.cast(dtype_of<T>());
  const Tensor actual = got.cast(dtype_of<T>());
  int64_t unequal = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    const double a = expected.data<T>()[i];
    const double b = actual.data<T>()[i];
    difference.power.add(a, b, 0);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    difference.max_error =
        std::max(difference.max_error, std::isnan(a - b) ? INFINITY : std::abs(a - b));
    ++unequal;
  }
  return unequal;
}

}  // namespace

Difference compare(const Tensor& want, const Tensor& got) {
  if (without_ones(want.shape()) != without_ones(got.shape()))
    return {INFINITY, {}, fmt::format("shape {}, expected {}", got.shape(), want.shape())};
  if (want.dtype() == DType::kString || got.dtype() == DType::kString)
    return want == got.reshaped(want.shape()) ? Difference()
                                              : Difference{INFINITY, {}, "the strings differ"};

  Difference difference;
  const bool fits_floats = is_float(want.dtype()) && want.dtype() != DType::kFloat64;
  const int64_t unequal =
      (fits_floats ? compare_as<float> : compare_as<double>)(want, got, difference);
  // Bytes are most often quantised reals, which may land on the next level.
  const bool are_levels =
      is_integer(want.dtype()) && bit_width(want.dtype()) == 8 && difference.max_error <= 1;
  if (std::isinf(difference.max_error)) {
    difference.problem = "infinities or NaNs differ";
  } else if (!is_float(want.dtype()) && !are_levels && unequal > 0) {
    difference.problem = fmt::format("{} of {} values differ", unequal, want.size());
  }
  return difference;
}

}  // namespace pippin
