// A row's error e costs e H e', where H holds the second moments. With H = L L', that is the sum of
// the squares of e L, and each column can cancel its own term there, given the errors of the
// columns after it. This is GPTQ (Frantar et al., 2022), in the form of Chee et al. (2023).
#include "compression/rounding/moments.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/parallel.h"
#include "runtime/gemm.h"

namespace pippin {
namespace {

constexpr int64_t kWidestWithHessian = 8192;
constexpr int64_t kBand = 288;
constexpr int64_t kPanel = 48;

int64_t products_for(int64_t columns) {
  return columns <= kWidestWithHessian ? columns * columns : 0;
}

/// Cholesky's factor, in place of the lower triangle. A pivot that rounding has eaten is raised to
/// its `floor`.
void factorise(Matrix<float> a, int64_t size, const std::vector<float>& floors) {
  std::vector<float> earlier(size * kPanel);
  for (int64_t left = 0; left < size; left += kPanel) {
    const int64_t width = std::min(kPanel, size - left);
    const Matrix<const float> done{&a.at(left, 0), size};
    const Matrix<float> taken{earlier.data(), kPanel};
    gemm(Product<float>{size - left, width, left, done, done.transposed(), taken},
         /*portable=*/false);

    const auto solve_row = [&](int64_t i) {
      float* row = &a.at(i, left);
      for (int64_t k = 0; k < std::min(width, i - left + 1); ++k) {
        const float* pivot_row = &a.at(left + k, left);
        const float rest =
            row[k] - taken.at(i - left, k) - std::inner_product(row, row + k, pivot_row, 0.0F);
        row[k] = left + k == i ? std::sqrt(std::max(rest, floors[i])) : rest / pivot_row[k];
      }
    };
    for (int64_t i = left; i < left + width; ++i) solve_row(i);
    parallel_for(size - left - width, width * width, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) solve_row(left + width + i);
    });
  }
}

}  // namespace

Moments::Moments(int64_t columns)
    : columns_(columns), sums_(columns), squares_(columns), products_(products_for(columns)) {}

int64_t Moments::bytes_for(int64_t columns) {
  return products_for(columns) * static_cast<int64_t>(sizeof(float));
}

void Moments::add(std::span<const float> vectors) {
  const int64_t count = std::ssize(vectors) / columns_;
  const Matrix<const float> x{vectors.data(), columns_};
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < columns_; ++j) {
      const double value = x.at(i, j);
      sums_[j] += value;
      squares_[j] += value * value;
    }
  }
  count_ += count;

  std::vector<float> band(products_.empty() ? 0 : kBand * columns_);
  for (int64_t top = 0; top < columns_ && !products_.empty(); top += kBand) {
    const int64_t height = std::min(kBand, columns_ - top);
    const int64_t width = top + height;
    gemm(Product<float>{height, width, count, x.transposed().from(top, 0), x, {band.data(), width}},
         /*portable=*/false);
    for (int64_t i = 0; i < height; ++i) {
      float* total = &products_[(top + i) * columns_];
      std::transform(total, total + width, &band[i * width], total, std::plus());
    }
  }
}

HessianFactor Moments::finish(float extra_damping) && {
  refuse_unless(std::ranges::all_of(
                    squares_, [](double sum) { return std::isfinite(static_cast<float>(sum)); }),
                "the samples give it inputs that are not finite");
  const int64_t size = columns_;
  HessianFactor hessian{.order = iota(0, size)};
  for (const double sum : sums_)
    hessian.means.push_back(static_cast<float>(sum / static_cast<double>(count_)));
  Ints& order = hessian.order;
  std::ranges::stable_sort(order, {}, [&](int64_t column) { return squares_[column]; });

  // Few vectors for many columns show correlations that are not there. A few huge inputs would
  // drown the others in a mean.
  const double damping_share =
      std::clamp(0.05 * static_cast<double>(size) / static_cast<double>(count_), 0.01, 0.3);
  const double usual = std::max({squares_[order[size / 2]], squares_[order.back()] * 1e-8, 1e-20});
  std::vector<float> damping;
  for (const int64_t column : order)
    damping.push_back(static_cast<float>(damping_share * squares_[column] +
                                         (damping_share + extra_damping) * usual));
  hessian.importance.resize(size);
  for (int64_t j = 0; j < size; ++j)
    hessian.importance[order[j]] = static_cast<float>((squares_[order[j]] + damping[j]) / usual);
  if (products_.empty()) return hessian;

  hessian.shares.resize(size * size);
  const Matrix<float> factor{hessian.shares.data(), size};
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t k = 0; k <= j; ++k)
      factor.at(j, k) =
          products_[std::max(order[j], order[k]) * size + std::min(order[j], order[k])];
    factor.at(j, j) += damping[j];
  }
  products_ = {};
  factorise(factor, size, damping);

  std::vector<float> pivots(size);
  for (int64_t j = 0; j < size; ++j) {
    pivots[j] = factor.at(j, j);
    hessian.importance[order[j]] = static_cast<float>(pivots[j] * pivots[j] / usual);
    for (int64_t k = 0; k < j; ++k) factor.at(j, k) /= pivots[k];
  }
  return hessian;
}

}  // namespace pippin
