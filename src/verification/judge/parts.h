// Finds the parts of an output that differ in scale, so that large values cannot drown small ones.
#pragma once

#include <cmath>
#include <span>

#include "base/tensor.h"

namespace pippin {

/// Sums over some elements of an output.
struct Power {
  double signal = 0;
  double noise = 0;
  double largest = 0;  ///< Of the expected magnitudes.
  int64_t count = 0;
  int64_t zeros = 0;

  void add(double want, double got, double ignored_error);
  void add(const Power& other);
  double rms() const;
  /// In dB, and infinite without noise.
  double snr() const;
};

struct Part {
  std::string name;  ///< Such as "positions 4 to 83 of axis 1".
  Power power;
  bool is_minor;  ///< A single slice, or a few of many.
};

/// Gathers results of one shape, slice by slice along each axis.
class PartTally {
 public:
  /// Differences up to `ignored_error` count as none.
  PartTally(Shape shape, double ignored_error);

  /// Gives the sums of this result alone.
  Power add(std::span<const double> want, std::span<const double> got);
  const Power& whole() const { return whole_; }
  /// Each group of slices that stands apart in scale, and with `singly` the worst slice of each.
  std::vector<Part> parts(bool singly) const;

 private:
  std::vector<Ints> groups_along(size_t axis) const;

  Shape shape_;
  double ignored_error_;
  Power whole_;
  std::vector<std::vector<Power>> slices_;  ///< By axis. Empty for one that is not taken apart.
};

}  // namespace pippin
