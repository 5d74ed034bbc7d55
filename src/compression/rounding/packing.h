// Rounds one tensor of weights to a form.
#pragma once

#include <optional>

#include "base/constant.h"
#include "compression/rounding/form.h"
#include "compression/rounding/hessian.h"

namespace pippin {

struct PackingJob {
  Constant weights;
  WeightForm form;  ///< One that suits their shape, and not that of floats.
  ColumnScales column_scales = ColumnScales::kNone;
};

/// The weights are rotated(indices' values * row scales) * column scales.
struct Packed {
  Constant indices;     ///< A palette's, or the integers.
  Constant parameters;  ///< A palette's tables, or the integers' scales.
  std::optional<Constant> zeros = {};
  std::optional<Constant> row_scales = {};
  bool is_rotated = false;
  std::optional<Constant> column_scales = {};
  /// For each row, what the rounding takes from the layer's mean result. Absent without hessian.
  Tensor lost_means = {};

  /// In a file, with what it takes to align and find each part.
  int64_t bytes(int bits) const;
};

/// To the nearest value. No weight is read until it is written, but for finding a small table.
Packed pack_lazily(const PackingJob& job);
/// Each error is fed into the columns that are not yet rounded. `hessian` is rotated if the form
/// is.
Packed pack_with(const PackingJob& job, const HessianFactor& hessian);
/// Parts of the right types and shapes, which cost nothing.
Packed placeholder(const PackingJob& job);

/// What the packed weights would stand for, in fp32. `hessian` may be null.
Tensor rounded(const PackingJob& job, const HessianFactor* hessian);

}  // namespace pippin
