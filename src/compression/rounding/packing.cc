#include "compression/rounding/packing.h"

#include <memory>
#include <mutex>
#include <random>

#include "base/convert.h"
#include "base/parallel.h"
#include "compression/rounding/grid.h"
#include "compression/rounding/rotation.h"
#include "runtime/gemm.h"

namespace pippin {
namespace {

constexpr int64_t kRowsAtOnce = 1024;
constexpr int64_t kColumnsAtOnce = 64;
constexpr int64_t kBytesAroundPart = 128;
constexpr int64_t kBytesOfRotation = 1024;

/// Hears what each weight becomes, on any thread.
using Sink = std::function<void(int64_t row, std::span<const Grid::Choice> choices)>;

/// A job's weights in fp32, in the basis in which they are rounded.
class Prepared {
 public:
  Prepared(const PackingJob& job, const HessianFactor* hessian)
      : weights(job.weights.load().cast(DType::kFloat32)), is_rotated_(job.form.is_rotated) {
    if (!is_rotated_) return;
    const int64_t columns = weights.dim(1);

    scales_ = hessian != nullptr ? hessian->input_scales.value().load().to_vector<float>()
                                 : std::vector<float>(columns, 1);
    // Only a cast has made a tensor of its own.
    if (job.weights.dtype() == DType::kFloat32)
      weights = Tensor::from_bytes(DType::kFloat32, weights.shape(), weights.bytes());
    const std::span all(weights.mutable_data<float>(), weights.size());
    for (int64_t first = 0; first < weights.size(); first += columns) {
      for (int64_t j = 0; j < columns; ++j) all[first + j] /= scales_[j];
    }
    rotate_blocks(all);
  }

  /// Takes a row back to the basis of the layer.
  void restore(std::span<float> row) const {
    if (!is_rotated_) return;
    rotate_blocks(row);
    for (size_t j = 0; j < row.size(); ++j) row[j] *= scales_[j];
  }

  Tensor weights;

 private:
  bool is_rotated_;
  std::vector<float> scales_;
};

Grid grid_for(const PackingJob& job, const Tensor& weights, const HessianFactor* hessian) {
  return {weights, job.weights.dtype(), job.form,
          hessian != nullptr ? hessian->importance : std::vector<float>(),
          job.form.is_rotated ? ColumnScales::kNone : job.column_scales};
}

void round_to_nearest(const Tensor& weights, const Grid& grid, const Sink& sink) {
  const int64_t columns = weights.size() / weights.dim(0);
  parallel_for(weights.dim(0), columns * 4, [&](int64_t first, int64_t last) {
    std::vector<Grid::Choice> choices(columns);
    for (int64_t row = first; row < last; ++row) {
      for (int64_t j = 0; j < columns; ++j)
        choices[j] = grid.nearest(row, j, weights.data<float>()[row * columns + j]);
      sink(row, choices);
    }
  });
}

/// What a run of columns is owed by those after it is one product. Within the run it goes one by
/// one.
void round_rows_with_feedback(const Tensor& weights, int64_t top, int64_t height, const Grid& grid,
                              const HessianFactor& hessian, const Sink& sink) {
  const int64_t columns = std::ssize(hessian.order);
  const Matrix<const float> shares{hessian.shares.data(), columns};
  std::vector<float> errors(height * columns);
  std::vector<float> owed(height * kColumnsAtOnce);
  std::vector<Grid::Choice> choices(height * columns);

  for (int64_t end = columns; end > 0; end -= kColumnsAtOnce) {
    const int64_t start = std::max<int64_t>(end - kColumnsAtOnce, 0);
    if (end < columns) {
      gemm(Product<float>{height,
                          end - start,
                          columns - end,
                          {&errors[end], columns},
                          shares.from(end, start),
                          {owed.data(), kColumnsAtOnce}},
           /*portable=*/false);
    }
    parallel_for(height, kColumnsAtOnce * kColumnsAtOnce, [&](int64_t first, int64_t last) {
      for (int64_t j = end - 1; j >= start; --j) {
        const int64_t column = hessian.order[j];
        const float* share = &shares.at(j, start);
        for (int64_t i = first; i < last; ++i) {
          float* own = &owed[i * kColumnsAtOnce];
          const float weight = weights.data<float>()[(top + i) * columns + column];
          const Grid::Choice choice = choices[i * columns + column] =
              grid.nearest(top + i, column, weight + own[j - start]);
          const float error = errors[i * columns + j] = weight - choice.value;
          for (int64_t k = 0; k < j - start; ++k) own[k] += error * share[k];
        }
      }
    });
  }
  for (int64_t i = 0; i < height; ++i)
    sink(top + i, std::span(choices).subspan(i * columns, columns));
}

void round_all(const Tensor& weights, const Grid& grid, const HessianFactor* hessian,
               const Sink& sink) {
  if (hessian == nullptr || hessian->shares.empty()) return round_to_nearest(weights, grid, sink);
  for (int64_t top = 0; top < weights.dim(0); top += kRowsAtOnce)
    round_rows_with_feedback(weights, top, std::min(kRowsAtOnce, weights.dim(0) - top), grid,
                             *hessian, sink);
}

DType index_type(const WeightForm& form) {
  if (form.kind == WeightForm::Kind::kPalette) return DType::kUInt8;
  if (form.is_asymmetric) return form.bits == 8 ? DType::kUInt8 : DType::kUInt4;
  return form.bits == 8 ? DType::kInt8 : DType::kInt4;
}

void store_indices(Tensor& indices, int64_t row, std::span<const Grid::Choice> choices) {
  const auto lowest = static_cast<int>(lowest_value(indices.dtype()));
  uint8_t* out = indices.mutable_data<uint8_t>() + row * std::ssize(choices);
  for (const Grid::Choice& choice : choices) *out++ = static_cast<uint8_t>(choice.index + lowest);
}

/// Holds them in so many bits each until they are written.
Constant compacted(const Tensor& indices, int bits) {
  Tensor packed = Tensor::zeros(DType::kUInt8, {(indices.size() * bits + 7) / 8});
  pack_bits(indices.bytes(), bits, packed.mutable_bytes());
  const auto unpack = [packed, bits, dtype = indices.dtype(), shape = indices.shape()] {
    Tensor all(dtype, shape);
    unpack_bits(packed.bytes(), bits, /*sign_extend=*/lowest_value(dtype) < 0, all.mutable_bytes());
    return all;
  };
  return bits < 8 ? Constant::deferred(indices.dtype(), indices.shape(), unpack) : indices;
}

/// Small parts that are equal are stored once, so those of placeholders must differ.
std::vector<float> filling(const PackingJob& job, const Shape& shape) {
  std::mt19937_64 engine(job.weights.hash());
  std::vector<float> numbers(element_count(shape));
  for (float& number : numbers) number = static_cast<float>(engine() % 2048);
  return numbers;
}

/// `grid` gives null for a placeholder.
Packed with_parameters(const PackingJob& job, Constant indices,
                       const std::function<const Grid*()>& grid) {
  const auto part = [&](DType dtype, const Shape& shape, auto numbers_of) {
    return Constant::deferred(dtype, shape, [=] {
      const Grid* found = grid();
      const std::vector<float> numbers =
          found != nullptr ? std::invoke(numbers_of, *found) : filling(job, shape);
      return Tensor::of(shape, numbers).cast(dtype);
    });
  };
  const DType dtype = job.weights.dtype();
  const int64_t rows = job.weights.shape()[0];
  const Shape shape = parameter_shape(job.form, job.weights.shape());
  Packed packed{std::move(indices), job.form.kind == WeightForm::Kind::kPalette
                                        ? part(dtype, shape, &Grid::tables)
                                        : part(dtype, shape, &Grid::scales)};
  if (job.form.is_asymmetric) packed.zeros = part(index_type(job.form), shape, &Grid::zeros);
  if (job.form.is_scaled) packed.row_scales = part(dtype, {rows}, &Grid::scales);
  if (job.column_scales != ColumnScales::kNone)
    packed.column_scales = part(dtype, {job.weights.size() / rows}, &Grid::column_scales);
  packed.is_rotated = job.form.is_rotated;
  return packed;
}

}  // namespace

int64_t Packed::bytes(int bits) const {
  int64_t total =
      indices.size() * bits / 8 + kBytesAroundPart + (is_rotated ? kBytesOfRotation : 0);
  for (const std::optional<Constant>& part :
       {std::optional(parameters), zeros, row_scales, column_scales}) {
    if (part) total += part->size() * bit_width(part->dtype()) / 8 + kBytesAroundPart;
  }
  return total;
}

Packed pack_lazily(const PackingJob& job) {
  struct Shared {
    std::mutex finding;
    std::optional<Grid> grid;
  };
  const auto grid = [job, shared = std::make_shared<Shared>()] {
    // The lock is not held during the search, in which this thread may take up other work.
    std::unique_lock lock(shared->finding);
    if (shared->grid) return &*shared->grid;
    lock.unlock();
    Grid found = grid_for(job, Prepared(job, nullptr).weights, nullptr);
    lock.lock();
    if (!shared->grid) shared->grid = std::move(found);
    return &*shared->grid;
  };
  const auto indices = [job, grid] {
    const Grid& found = *grid();
    Tensor all(index_type(job.form), job.weights.shape());
    round_to_nearest(Prepared(job, nullptr).weights, found,
                     [&](int64_t row, auto choices) { store_indices(all, row, choices); });
    return all;
  };
  return with_parameters(
      job, Constant::deferred(index_type(job.form), job.weights.shape(), indices), grid);
}

Packed pack_with(const PackingJob& job, const HessianFactor& hessian) {
  const Tensor weights = Prepared(job, &hessian).weights;
  const auto grid = std::make_shared<const Grid>(grid_for(job, weights, &hessian));
  Tensor indices(index_type(job.form), weights.shape());
  Tensor lost = Tensor::zeros(DType::kFloat32, {weights.dim(0)});
  round_all(weights, *grid, &hessian, [&](int64_t row, auto choices) {
    store_indices(indices, row, choices);
    const float* exact = weights.data<float>() + row * choices.size();
    for (size_t j = 0; j < choices.size(); ++j)
      lost.mutable_data<float>()[row] += (exact[j] - choices[j].value) * hessian.means[j];
  });
  Packed packed =
      with_parameters(job, compacted(indices, job.form.bits), [grid] { return grid.get(); });
  if (hessian.input_scales) packed.column_scales = hessian.input_scales->cast(job.weights.dtype());
  packed.lost_means = lost;
  return packed;
}

Packed placeholder(const PackingJob& job) {
  const auto zeros = [dtype = index_type(job.form), shape = job.weights.shape()] {
    return Tensor::zeros(dtype, shape);
  };
  return with_parameters(job, Constant::deferred(index_type(job.form), job.weights.shape(), zeros),
                         [] { return nullptr; });
}

Tensor rounded(const PackingJob& job, const HessianFactor* hessian) {
  const Prepared prepared(job, hessian);
  const Tensor& weights = prepared.weights;
  Tensor values(DType::kFloat32, weights.shape());
  round_all(weights, grid_for(job, weights, hessian), hessian, [&](int64_t row, auto choices) {
    const std::span own(values.mutable_data<float>() + row * choices.size(), choices.size());
    std::ranges::transform(choices, own.begin(), &Grid::Choice::value);
    prepared.restore(own);
  });
  return values;
}

}  // namespace pippin
