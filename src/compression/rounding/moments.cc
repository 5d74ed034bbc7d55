#include "compression/rounding/moments.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "base/transpose.h"
#include "runtime/gemm.h"

namespace pippin {
namespace {

constexpr int64_t kWidestWithProducts = 8192;
constexpr int64_t kVectorsAtOnce = 1024;
constexpr int64_t kBand = 96;

}  // namespace

MomentSums::MomentSums(int64_t columns)
    : moments_{.sums = std::vector<double>(columns), .squares = std::vector<double>(columns)} {
  if (columns <= kWidestWithProducts) moments_.products.resize(columns * columns);
}

void MomentSums::add(std::span<const float> vectors) {
  const size_t full = kVectorsAtOnce * moments_.columns();
  while (!vectors.empty()) {
    const std::span<const float> taken =
        vectors.first(std::min(vectors.size(), full - pending_.size()));
    pending_.insert(pending_.end(), taken.begin(), taken.end());
    vectors = vectors.subspan(taken.size());
    if (pending_.size() == full) add_pending();
  }
}

void MomentSums::add_pending() {
  const int64_t columns = moments_.columns();
  const int64_t count = std::ssize(pending_) / columns;
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const double value = pending_[i * columns + j];
      moments_.sums[j] += value;
      moments_.squares[j] += value * value;
    }
  }
  moments_.count += count;

  if (!moments_.products.empty()) {
    std::vector<float> by_column(pending_.size());
    transpose_elements(std::as_bytes(std::span(pending_)).data(), count, columns, sizeof(float),
                       std::as_writable_bytes(std::span(by_column)).data(), count);
    const Matrix<const float> x{by_column.data(), count};
    const int64_t bands = (columns + kBand - 1) / kBand;
    parallel_for(bands, kBand * columns * count, [&](int64_t first, int64_t last) {
      for (int64_t left = first * kBand; left < last * kBand; left += kBand) {
        float* corner = &moments_.products[left * columns + left];
        const Matrix<const float> rest = x.from(left, 0);
        gemm(Product<float>{.rows = columns - left,
                            .columns = std::min(kBand, columns - left),
                            .depth = count,
                            .a = rest,
                            .b = rest.transposed(),
                            .c = {corner, columns},
                            .bias = {corner, columns}},
             /*portable=*/false);
      }
    });
  }
  pending_.clear();
}

Moments MomentSums::finish() && {
  if (!pending_.empty()) add_pending();
  const auto is_finite = [](double sum) { return std::isfinite(static_cast<float>(sum)); };
  refuse_unless(std::ranges::all_of(moments_.squares, is_finite),
                "the samples give it inputs that are not finite");
  return std::move(moments_);
}

}  // namespace pippin
