#pragma once

#include <algorithm>

#include "base/tensor.h"
#include "compression/rounding/form.h"

namespace pippin {

/// Numbers in rising order, and a quick way to the nearest.
class Levels {
 public:
  explicit Levels(std::vector<float> values);

  const std::vector<float>& values() const { return values_; }
  int nearest(float x) const {
    const float cell = std::min(std::max(0.0F, (x - values_.front()) * cells_per_unit_),
                                static_cast<float>(first_in_cell_.size() - 1));
    int index = first_in_cell_[static_cast<size_t>(cell)];
    while (x > bounds_[index]) ++index;
    return index;
  }

 private:
  std::vector<float> values_;
  std::vector<float> bounds_;  ///< Between each and the next.
  std::vector<uint8_t> first_in_cell_;
  float cells_per_unit_;
};

/// The form, without the blocks or groups into which weights of this shape do not divide.
WeightForm suited_to(WeightForm form, const Shape& weights);
/// Of the scales of integers, or of a palette's tables.
Shape parameter_shape(const WeightForm& form, const Shape& weights);

/// The values that each weight of a tensor may take in one form:
///
///   (level - zero) * scale * column scale
///
/// Each of those is a number that the weights' own element type holds.
class Grid {
 public:
  /// Chooses it for the least squared error of fp32 `weights`, each column's by its `importance`.
  /// That is empty if they all count alike. Refuses weights that are not finite.
  Grid(const Tensor& weights, DType stored, const WeightForm& form,
       const std::vector<float>& importance, ColumnScales column_scales);

  struct Choice {
    uint8_t index;
    float value;
  };
  Choice nearest(int64_t row, int64_t column, float weight) const {
    const int64_t cell = row * blocks_ + block_of_[column];
    const Levels& levels = levels_[row / rows_per_table_];
    const float step = scales_[cell] * column_scales_[column];
    const int index = levels.nearest(weight / step + zeros_[cell]);
    return {static_cast<uint8_t>(index), (levels.values()[index] - zeros_[cell]) * step};
  }

  std::vector<float> tables() const;
  const std::vector<float>& scales() const { return scales_; }
  const std::vector<float>& zeros() const { return zeros_; }
  const std::vector<float>& column_scales() const { return column_scales_; }

 private:
  std::vector<float> as_stored(const std::vector<float>& numbers) const;
  void cluster(const Tensor& weights);
  /// Gives the error that is left.
  double fit_row(int64_t row, const float* weights);
  void fit_rows(const Tensor& weights);
  void scale_for_inputs(const Tensor& weights);
  void scale_for_outliers(const Tensor& weights);
  void move_usual_scale_into_table();

  WeightForm form_;
  DType stored_;
  int64_t rows_;
  int64_t columns_;
  int64_t blocks_ = 1;
  int64_t rows_per_table_;
  std::vector<int32_t> block_of_;  ///< By column.
  std::vector<float> importance_;
  std::vector<Levels> levels_;
  std::vector<float> scales_;
  std::vector<float> zeros_;
  std::vector<float> column_scales_;
};

}  // namespace pippin
