#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace pippin {

/// The numbers from `lowest` to `highest`. By default, all of them.
struct Interval {
  double lowest = -INFINITY;
  double highest = INFINITY;

  bool operator==(const Interval& other) const = default;
  bool is_finite() const { return std::isfinite(lowest) && std::isfinite(highest); }
  double magnitude() const { return std::max(std::abs(lowest), std::abs(highest)); }
  bool holds(const Interval& other) const {
    return lowest <= other.lowest && other.highest <= highest;
  }
};

using Intervals = std::vector<Interval>;

inline Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
}

}  // namespace pippin
