// A row's error e costs e H e', where H holds the second moments. With H = L L', that is the sum of
// the squares of e L, and each column can cancel its own term there, given the errors of the
// columns after it. This is GPTQ (Frantar et al., 2022), in the form of Chee et al. (2023).
#include "compression/rounding/hessian.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/parallel.h"
#include "compression/rounding/rotation.h"
#include "runtime/gemm.h"

namespace pippin {
namespace {

constexpr int64_t kPanel = 48;
constexpr int64_t kMostUnseen = 128;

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

/// The median. A few huge inputs would drown the others in a mean.
double usual_of(std::vector<double> squares) {
  std::ranges::sort(squares);
  return std::max({squares[squares.size() / 2], squares.back() * 1e-8, 1e-20});
}

/// Few vectors for many columns show correlations that are not there.
std::vector<double> damping_for(const Moments& moments, const Regularisation& how) {
  const double columns_per_vector =
      static_cast<double>(moments.columns()) / static_cast<double>(moments.count);
  const double share = how.strength * std::clamp(0.05 * columns_per_vector, 0.01, 0.3);
  const double usual = usual_of(moments.squares);
  std::vector<double> damping;
  for (const double square : moments.squares)
    damping.push_back(share * square + (share + how.caution) * usual);
  return damping;
}

/// A large input is made smaller, and its weights larger, so that their errors count less. With
/// more than this mild power, a rotation spreads those weights over their block and coarsens it.
std::vector<float> scales_for(const std::vector<double>& diagonal) {
  constexpr double kPower = -1.0 / 8;
  constexpr double kWidest = 8;
  const double usual = usual_of(diagonal);
  std::vector<float> scales;
  for (const double square : diagonal)
    scales.push_back(
        static_cast<float>(std::clamp(std::pow(square / usual, kPower), 1 / kWidest, kWidest)));
  return Tensor::vector(scales).cast(DType::kFloat16).to_vector<float>();
}

/// Less the share that chance explains, as James and Stein have it.
std::vector<float> shrunk_means(const Moments& moments) {
  const auto count = static_cast<double>(moments.count);
  const std::vector<double>& sums = moments.sums;
  const double power = std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) / count;
  const double spread = std::accumulate(moments.squares.begin(), moments.squares.end(), -power);
  const double share = count > 1 && power > 0 ? std::max(1 - spread / (count - 1) / power, 0.0) : 0;
  std::vector<float> means;
  for (const double sum : sums) means.push_back(static_cast<float>(share * sum / count));
  return means;
}

/// The whole matrix, with this diagonal, and each input times its scale.
std::vector<float> symmetric(const Moments& moments, const std::vector<double>& diagonal,
                             const std::vector<float>& scales) {
  const int64_t size = moments.columns();
  std::vector<float> matrix(moments.products.size());
  for (int64_t left = 0; left < size && !matrix.empty(); left += kPanel) {
    for (int64_t j = left; j < size; ++j) {
      for (int64_t k = left; k < std::min(left + kPanel, j + 1); ++k) {
        const float entry =
            j == k ? static_cast<float>(diagonal[j]) : moments.products[j * size + k];
        matrix[j * size + k] = matrix[k * size + j] = entry * scales[j] * scales[k];
      }
    }
  }
  return matrix;
}

/// The diagonal that a rotation makes of a diagonal matrix.
void rotate_diagonal(std::vector<double>& diagonal, const std::vector<float>& scales) {
  for (size_t j = 0; j < diagonal.size(); ++j) diagonal[j] *= scales[j] * scales[j];
  for (auto block = diagonal.begin(); block != diagonal.end(); block += kRotationBlock) {
    const double mean = std::accumulate(block, block + kRotationBlock, 0.0) / kRotationBlock;
    std::fill_n(block, kRotationBlock, mean);
  }
}

/// Takes vectors that follow each other to the basis of the factor.
void to_basis_of(const HessianFactor& hessian, std::vector<float>& vectors) {
  if (!hessian.input_scales) return;
  const std::vector<float> scales = hessian.input_scales->load().to_vector<float>();
  for (size_t i = 0; i < vectors.size(); ++i) vectors[i] *= scales[i % scales.size()];
  rotate_blocks(vectors);
}

/// Rounding leaves errors r with e L = r, where L is the factor with ones on its diagonal. They are
/// alike and independent, so what they do to a vector x goes by the length of L^-1 x. This is the
/// geometric mean of its square.
double error_on(std::vector<float> vectors, const HessianFactor& hessian) {
  const int64_t size = std::ssize(hessian.order);
  const int64_t count = std::ssize(vectors) / size;
  to_basis_of(hessian, vectors);
  const Matrix<const float> shares{hessian.shares.data(), size};
  std::vector<float> solved(size * count);
  std::vector<float> earlier(kPanel * count);
  std::vector<double> lengths(count, 1e-20);
  for (int64_t top = 0; top < size; top += kPanel) {
    const int64_t height = std::min(kPanel, size - top);
    gemm(Product<float>{height,
                        count,
                        top,
                        shares.from(top, 0),
                        {solved.data(), count},
                        {earlier.data(), count}},
         /*portable=*/false);
    for (int64_t j = top; j < top + height; ++j) {
      for (int64_t i = 0; i < count; ++i) {
        float rest = vectors[i * size + hessian.order[j]] - earlier[(j - top) * count + i];
        for (int64_t k = top; k < j; ++k) rest -= shares.at(j, k) * solved[k * count + i];
        solved[j * count + i] = rest;
        lengths[i] += rest * rest;
      }
    }
  }
  double sum = 0;
  for (const double length : lengths) sum += std::log(length);
  return std::exp(sum / static_cast<double>(count));
}

}  // namespace

HessianFactor hessian_of(const Moments& moments, bool is_rotated, const Regularisation& how) {
  const int64_t size = moments.columns();
  std::vector<double> damping = damping_for(moments, how);
  std::vector<double> diagonal(size);
  std::ranges::transform(moments.squares, damping, diagonal.begin(), std::plus());
  const std::vector<float> scales = is_rotated ? scales_for(diagonal) : std::vector<float>(size, 1);
  std::vector<float> matrix = symmetric(moments, diagonal, scales);

  HessianFactor hessian{.order = iota(0, size)};
  if (is_rotated) {
    hessian.input_scales = Tensor::vector(scales);
    rotate_blocks(matrix);
    rotate_blocks(matrix, size);
    rotate_diagonal(damping, scales);
    rotate_diagonal(diagonal, scales);
    for (int64_t j = 0; j < size && !matrix.empty(); ++j) diagonal[j] = matrix[j * size + j];
  }
  hessian.means = shrunk_means(moments);
  to_basis_of(hessian, hessian.means);
  const double usual = usual_of(diagonal);
  for (const double square : diagonal)
    hessian.importance.push_back(static_cast<float>(square / usual));
  Ints& order = hessian.order;
  std::ranges::stable_sort(order, {}, [&](int64_t column) { return diagonal[column]; });
  if (matrix.empty()) return hessian;

  hessian.shares.resize(size * size);
  const Matrix<float> factor{hessian.shares.data(), size};
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t k = 0; k <= j; ++k) factor.at(j, k) = matrix[order[j] * size + order[k]];
  }
  factorise(factor, size, Tensor::vector(pick(damping, order)).to_vector<float>());

  std::vector<float> pivots(size);
  for (int64_t j = 0; j < size; ++j) {
    pivots[j] = factor.at(j, j);
    hessian.importance[order[j]] = static_cast<float>(pivots[j] * pivots[j] / usual);
    for (int64_t k = 0; k < j; ++k) factor.at(j, k) /= pivots[k];
  }
  return hessian;
}

double best_strength(const Moments& moments, bool is_rotated, std::span<const float> unseen) {
  constexpr double kStep = 4;
  constexpr double kGreatest = 64;
  // Inputs that are unlike all the samples fare better with more.
  constexpr double kAsGood = 1.05;
  const int64_t size = moments.columns();
  const int64_t count = std::ssize(unseen) / size;
  if (moments.products.empty() || count == 0) return moments.count < size ? kGreatest : 1;
  std::vector<float> some;
  for (int64_t i = 0; i < count; i += (count + kMostUnseen - 1) / kMostUnseen)
    some.insert(some.end(), unseen.begin() + i * size, unseen.begin() + (i + 1) * size);

  double strength = 1;
  double least = error_on(some, hessian_of(moments, is_rotated, {strength}));
  while (strength < kGreatest) {
    const double error = error_on(some, hessian_of(moments, is_rotated, {strength * kStep}));
    if (!(error <= kAsGood * least)) break;
    least = std::min(least, error);
    strength *= kStep;
  }
  return strength;
}

}  // namespace pippin
