#include "data/resampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pippin {
namespace {

constexpr int kCrossings = 48;  // Of zero, on each side of the filter.
constexpr int kStepsPerCrossing = 512;
constexpr double kCutoff = 0.95;

/// Half of a sinc under Blackman's window, and a zero after it.
std::vector<double> half_filter() {
  std::vector<double> table(kCrossings * kStepsPerCrossing + 2);
  table[0] = 1;
  for (size_t i = 1; i + 1 < table.size(); ++i) {
    const double angle = std::numbers::pi * static_cast<double>(i) / kStepsPerCrossing;
    const double window =
        0.42 + 0.5 * std::cos(angle / kCrossings) + 0.08 * std::cos(2 * angle / kCrossings);
    table[i] = window * std::sin(angle) / angle;
  }
  return table;
}

}  // namespace

std::vector<float> resampled(const std::vector<float>& signal, int64_t from, int64_t to) {
  if (from == to) return signal;
  static const std::vector<double> filter = half_filter();
  const double stride = static_cast<double>(from) / static_cast<double>(to);
  const double band = kCutoff * std::min(1.0, 1 / stride);
  const double reach = kCrossings / band;
  std::vector<float> result((std::ssize(signal) * to + from - 1) / from);
  for (size_t i = 0; i < result.size(); ++i) {
    const double centre = static_cast<double>(i) * stride;
    const auto first = static_cast<int64_t>(std::max(std::ceil(centre - reach), 0.0));
    const int64_t last =
        std::min<int64_t>(static_cast<int64_t>(centre + reach), std::ssize(signal) - 1);
    double sum = 0;
    for (int64_t j = first; j <= last; ++j) {
      const double tap = std::abs(static_cast<double>(j) - centre) * band * kStepsPerCrossing;
      const auto step = static_cast<size_t>(tap);
      const double fraction = tap - static_cast<double>(step);
      sum += signal[j] * (filter[step] + fraction * (filter[step + 1] - filter[step]));
    }
    result[i] = static_cast<float>(sum * band);
  }
  return result;
}

}  // namespace pippin
