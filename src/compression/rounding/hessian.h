// What a layer's inputs tell of how its weights are best rounded.
#pragma once

#include <optional>

#include "base/constant.h"
#include "compression/rounding/moments.h"

namespace pippin {

/// For a layer that multiplies rows of weights by vectors x.
struct HessianFactor {
  /// If it is set, x stands for the layer's inputs times these and then rotated. They are fp32, and
  /// fp16 holds them.
  std::optional<Constant> input_scales = {};
  std::vector<float> means = {};  ///< Of x.
  /// What a squared error in each column costs, once the other columns have made up for it.
  std::vector<float> importance = {};
  /// The columns are rounded from the last of these to the first.
  Ints order = {};
  /// A square matrix in that order, or empty. Below the diagonal, entry (j, k) is the share of
  /// column j's error that column k makes up for.
  std::vector<float> shares = {};
};

struct Regularisation {
  /// Multiplies the damping that so many vectors usually need.
  double strength = 1;
  /// From 0 to 1: how much errors also count that these inputs would not show.
  double caution = 0;
};

HessianFactor hessian_of(const Moments& moments, bool is_rotated, const Regularisation& how);

/// The greatest strength that serves about as well as any on `unseen` vectors, which follow each
/// other and are not among the moments'.
double best_strength(const Moments& moments, bool is_rotated, std::span<const float> unseen);

}  // namespace pippin
