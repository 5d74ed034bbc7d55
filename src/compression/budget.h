// Spends bytes on the layers where they help most.
#pragma once

#include "compression/settings.h"

namespace pippin {

/// One way to store a layer.
struct Candidate {
  WeightForm form;
  int64_t bytes;
  double loss = 0;
};
/// From the fewest bytes to the least loss.
using Candidates = std::vector<Candidate>;

/// The squared error of normal weights at this many bits, over that at 4. With 0 bits they stay
/// floats.
double relative_error(int bits);

struct Allocation {
  std::vector<size_t> choices;  ///< For each layer, the index of its candidate.
  /// The totals after each step up.
  std::vector<CompressionReport::Point> path;
};

/// Climbs by the steps that gain most for their bytes, while they fit and the loss is not low
/// enough.
Allocation allocate(const std::vector<Candidates>& candidates, int64_t most_bytes,
                    double enough_loss = -1);

}  // namespace pippin
