#include "compression/rounding/grid.h"

#include <cmath>
#include <numeric>

#include "base/constant.h"
#include "base/lists.h"
#include "base/parallel.h"
#include "compression/rounding/k_means.h"

namespace pippin {
namespace {

using Kind = WeightForm::Kind;

constexpr float kSmallestHalf = 0x1p-24F;
constexpr size_t kCellsPerLevel = 16;
constexpr int64_t kTrialRows = 64;
constexpr float kWidestColumnScale = 16;

std::vector<float> integer_levels(const WeightForm& form) {
  const int64_t count = int64_t{1} << form.bits;
  const int64_t lowest = form.is_asymmetric ? 0 : -count / 2;
  return Tensor::vector(iota(lowest, lowest + count)).to_vector<float>();
}

/// From -1 to 1, and denser near zero, where most weights are. Levels fitted to the weights would
/// give up the few large ones, on which a model depends.
std::vector<float> tapered_levels(const WeightForm& form) {
  const float slope = form.is_rotated ? 0.66F : 0.6F;  // A rotation leaves shorter tails.
  const int last = (1 << form.bits) - 1;
  std::vector<float> levels;
  for (int i = 0; i <= last; ++i) {
    const float u = static_cast<float>(2 * i - last) / static_cast<float>(last);
    levels.push_back(u * (slope + (1 - slope) * u * u));
  }
  return levels;
}

/// The shares of a row's range that its levels may span. With few levels, more is best clipped.
std::vector<float> spans_to_try(const WeightForm& form) {
  const int bits = form.bits;
  const int count = bits >= 8 ? 1 : bits >= 6 ? 3 : bits < 4 ? 9 : form.is_rotated ? 4 : 6;
  const float ratio = bits >= 4 ? 0.9F : 0.82F;
  std::vector<float> spans{1};
  while (std::ssize(spans) < count) spans.push_back(spans.back() * ratio);
  return spans;
}

float median_of(std::vector<float> numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::nth_element(numbers.begin(), middle, numbers.end());
  return *middle;
}

}  // namespace

Levels::Levels(std::vector<float> values)
    : values_(std::move(values)), first_in_cell_(values_.size() * kCellsPerLevel) {
  for (size_t i = 1; i < values_.size(); ++i) bounds_.push_back((values_[i - 1] + values_[i]) / 2);
  bounds_.push_back(INFINITY);
  const float width =
      (values_.back() - values_.front()) / static_cast<float>(first_in_cell_.size());
  cells_per_unit_ = width > 0 ? 1 / width : 0;
  for (size_t cell = 1; cell < first_in_cell_.size(); ++cell) {
    const float start = values_.front() + width * static_cast<float>(cell);
    first_in_cell_[cell] =
        static_cast<uint8_t>(std::ranges::lower_bound(bounds_, start) - bounds_.begin());
  }
}

WeightForm suited_to(WeightForm form, const Shape& weights) {
  if (form.block > 0 && weights[1] % form.block != 0) form.block = 0;
  if (form.group > 0 && (weights[0] % form.group != 0 || weights[0] == form.group)) form.group = 0;
  return form;
}

Shape parameter_shape(const WeightForm& form, const Shape& weights) {
  const int64_t entries = int64_t{1} << form.bits;
  if (form.kind == Kind::kPalette)
    return form.group > 0 ? Shape{weights[0] / form.group, entries} : Shape{entries};
  if (form.block > 0) return chain({weights[0], weights[1] / form.block}, sublist(weights, 2));
  return chain({weights[0]}, Shape(weights.size() - 1, 1));
}

Grid::Grid(const Tensor& weights, DType stored, const WeightForm& form,
           const std::vector<float>& importance, ColumnScales column_scales)
    : form_(form),
      stored_(stored),
      rows_(weights.dim(0)),
      columns_(weights.size() / rows_),
      rows_per_table_(form.group > 0 ? form.group : rows_),
      block_of_(columns_),
      importance_(importance.empty() ? std::vector<float>(columns_, 1) : importance),
      column_scales_(columns_, 1) {
  refuse_unless(std::isfinite(Constant(weights).largest_magnitude()),
                "weights that are not finite cannot be compressed");
  if (form.block > 0) {
    const int64_t indices = columns_ / weights.dim(1);
    blocks_ = columns_ / form.block;
    for (int64_t j = 0; j < columns_; ++j)
      block_of_[j] = static_cast<int32_t>(j / indices / form.block * indices + j % indices);
  }
  scales_.assign(rows_ * blocks_, 1);
  zeros_.assign(rows_ * blocks_, 0);
  if (form.kind == Kind::kPalette && !form.is_scaled) {
    cluster(weights);
    return;
  }
  levels_.emplace_back(form.is_scaled ? tapered_levels(form) : integer_levels(form));
  if (column_scales == ColumnScales::kForInputs) scale_for_inputs(weights);
  if (column_scales == ColumnScales::kForOutliers) scale_for_outliers(weights);
  fit_rows(weights);
  if (form.is_scaled) move_usual_scale_into_table();
  for (float& scale : scales_) scale = std::max(scale, kSmallestHalf);
  scales_ = as_stored(scales_);
}

std::vector<float> Grid::as_stored(const std::vector<float>& numbers) const {
  return Tensor::vector(numbers).cast(stored_).to_vector<float>();
}

void Grid::cluster(const Tensor& weights) {
  const size_t bytes = rows_per_table_ * columns_ * sizeof(float);
  for (size_t start = 0; start < weights.bytes().size(); start += bytes) {
    const Tensor group = rows_per_table_ == rows_
                             ? weights
                             : Tensor::from_bytes(DType::kFloat32, {rows_per_table_, columns_},
                                                  weights.bytes().subspan(start, bytes));
    levels_.emplace_back(as_stored(k_means(group, int64_t{1} << form_.bits)));
  }
}

double Grid::fit_row(int64_t row, const float* weights) {
  const Levels& levels = levels_.front();
  std::vector<float> values(columns_);
  std::vector<float> lowest(blocks_);
  std::vector<float> highest(blocks_);
  for (int64_t j = 0; j < columns_; ++j) {
    values[j] = weights[j] / column_scales_[j];
    lowest[block_of_[j]] = std::min(lowest[block_of_[j]], values[j]);
    highest[block_of_[j]] = std::max(highest[block_of_[j]], values[j]);
  }

  const float top = levels.values().back();
  const std::vector<float> spans = spans_to_try(form_);
  std::vector<float> least_errors(blocks_, INFINITY);
  std::vector<float> scales(blocks_);
  std::vector<float> zeros(blocks_);
  for (const float span : spans) {
    for (int64_t i = 0; i < blocks_; ++i) {
      const float range =
          form_.is_asymmetric ? highest[i] - lowest[i] : std::max(highest[i], -lowest[i]);
      scales[i] = std::max(span * range / top, kSmallestHalf);
      if (form_.is_asymmetric) zeros[i] = std::min(std::rint(-span * lowest[i] / scales[i]), top);
    }
    std::vector<float> errors(blocks_);
    for (int64_t j = 0; j < columns_ && spans.size() > 1; ++j) {
      const int32_t i = block_of_[j];
      const float exact = values[j] / scales[i] + zeros[i];
      const float error =
          (exact - levels.values()[levels.nearest(exact)]) * scales[i] * column_scales_[j];
      errors[i] += importance_[j] * error * error;
    }
    for (int64_t i = 0; i < blocks_; ++i) {
      if (errors[i] >= least_errors[i] && span < 1) continue;
      least_errors[i] = errors[i];
      scales_[row * blocks_ + i] = scales[i];
      zeros_[row * blocks_ + i] = zeros[i];
    }
  }
  return least_errors.front();
}

void Grid::fit_rows(const Tensor& weights) {
  parallel_for(rows_, columns_ * 8, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row)
      fit_row(row, weights.data<float>() + row * columns_);
  });
}

/// For normal weights the best scale is the root of a column's spread over its inputs' spread.
/// Real ones may do better with less of that.
void Grid::scale_for_inputs(const Tensor& weights) {
  const auto* elements = weights.data<float>();
  std::vector<float> ideal(columns_);
  for (int64_t row = 0; row < rows_; ++row) {
    for (int64_t j = 0; j < columns_; ++j)
      ideal[j] += elements[row * columns_ + j] * elements[row * columns_ + j];
  }
  for (int64_t j = 0; j < columns_; ++j) ideal[j] = std::pow(ideal[j] / importance_[j], 0.25F);
  const float usual = median_of(ideal);
  if (!std::isnormal(usual)) return;

  std::vector<float> best;
  double least_error = INFINITY;
  for (const float strength : {0.0F, 0.5F, 1.0F}) {
    for (int64_t j = 0; j < columns_; ++j)
      column_scales_[j] = std::clamp(std::pow(ideal[j] / usual, strength), 1 / kWidestColumnScale,
                                     kWidestColumnScale);
    double error = 0;
    for (int64_t row = 0; row < rows_; row += std::max<int64_t>(rows_ / kTrialRows, 1))
      error += fit_row(row, elements + row * columns_);
    if (error < least_error || best.empty()) best = column_scales_;
    least_error = std::min(least_error, error);
  }
  column_scales_ = as_stored(best);
}

/// Each column's scale follows the most by which one of its weights stands out of its row.
void Grid::scale_for_outliers(const Tensor& weights) {
  std::vector<float> peaks(columns_);
  for (int64_t row = 0; row < rows_; ++row) {
    const std::span elements(weights.data<float>() + row * columns_, columns_);
    const float length =
        std::sqrt(std::inner_product(elements.begin(), elements.end(), elements.begin(), 0.0F));
    for (int64_t j = 0; length > 0 && j < columns_; ++j)
      peaks[j] = std::max(peaks[j], std::abs(elements[j]) / length);
  }
  const float usual = median_of(peaks);
  if (!std::isnormal(usual)) return;
  for (float& peak : peaks) peak = std::clamp(peak / usual, 1.0F, kWidestColumnScale);
  column_scales_ = as_stored(peaks);
}

/// The layer's results before their scales are then about as large as after them.
void Grid::move_usual_scale_into_table() {
  constexpr float kLargestRatio = 1024;
  const float usual = std::max(median_of(scales_), std::ranges::max(scales_) / kLargestRatio);
  std::vector<float> table = levels_.front().values();
  for (float& level : table) level *= usual;
  for (float& scale : scales_) scale /= usual;
  levels_ = {Levels(as_stored(table))};
}

std::vector<float> Grid::tables() const {
  std::vector<float> all;
  for (const Levels& levels : levels_)
    all.insert(all.end(), levels.values().begin(), levels.values().end());
  return all;
}

}  // namespace pippin
