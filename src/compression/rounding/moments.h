// What the samples show of a layer's inputs.
#pragma once

#include <span>

#include "base/tensor.h"

namespace pippin {

/// Sums over the vectors x by which a layer multiplies its rows of weights.
struct Moments {
  int64_t count = 0;
  std::vector<double> sums;
  std::vector<double> squares;
  /// Of x times its transpose, on and below the diagonal. Empty for a very wide layer.
  std::vector<float> products;

  int64_t columns() const { return std::ssize(sums); }
};

class MomentSums {
 public:
  explicit MomentSums(int64_t columns);

  /// Takes whole vectors, one after the other.
  void add(std::span<const float> vectors);
  /// Refuses inputs that are not finite.
  Moments finish() &&;

 private:
  void add_pending();

  Moments moments_;
  std::vector<float> pending_;  ///< Vectors that wait until there are enough for a fast product.
};

}  // namespace pippin
