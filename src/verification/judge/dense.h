// Compares the dense values of two models.
#pragma once

#include "verification/judge/exposure.h"
#include "verification/judge/parts.h"

namespace pippin {

struct DensePair {
  size_t index;  ///< Among the source's.
  Dense want;
  /// In the order of `want`. Absent if only the sorted values could be compared.
  Tensor got;
  Power power;
};

/// Passes may have reordered the values, and their axes. One is paired only if both models have as
/// many of its kind and size, and then with the one that fits best.
std::vector<DensePair> pair_dense(const std::vector<Dense>& want, const std::vector<Dense>& got);

}  // namespace pippin
