// Spends bytes on the layers where they help most.
#pragma once

#include "compression/settings.h"

namespace pippin {

/// One way to store a layer.
struct Rung {
  WeightForm form;
  int64_t bytes;
  double loss = 0;
};
/// From the fewest bytes to the least loss.
using Ladder = std::vector<Rung>;

/// The squared error of normal weights at this many bits, over that at 4. With 0 bits they stay
/// floats.
double relative_error(int bits);

struct Allocation {
  std::vector<size_t> rungs;  ///< One for each ladder.
  /// The totals after each step up.
  std::vector<CompressionReport::Point> path;
};

/// Climbs by the steps that gain most for their bytes, while they fit and the loss is not low
/// enough.
Allocation climb(const std::vector<Ladder>& ladders, int64_t most_bytes, double enough_loss = -1);

}  // namespace pippin
