// What a layer's inputs tell of how its weights are best rounded.
#pragma once

#include <span>

#include "base/tensor.h"

namespace pippin {

/// For a layer that multiplies rows of weights by vectors x.
struct HessianFactor {
  std::vector<float> means;  ///< Of x.
  /// What a squared error in each column costs, once the other columns have made up for it.
  std::vector<float> importance;
  /// The columns are rounded from the last of these to the first.
  Ints order = {};
  /// A square matrix in that order, or empty. Below the diagonal, entry (j, k) is the share of
  /// column j's error that column k makes up for.
  std::vector<float> shares = {};
};

/// Sums of x and of x times its transpose.
class Moments {
 public:
  explicit Moments(int64_t columns);
  static int64_t bytes_for(int64_t columns);

  /// Takes whole vectors, one after the other.
  void add(std::span<const float> vectors);
  bool empty() const { return count_ == 0; }

  /// `extra_damping` is from 0 to 1: how much errors also count that these inputs would not show.
  /// Refuses inputs that are not finite.
  HessianFactor finish(float extra_damping) &&;

 private:
  int64_t columns_;
  int64_t count_ = 0;
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<float> products_;  ///< On and below the diagonal. Empty for a very wide layer.
};

}  // namespace pippin
