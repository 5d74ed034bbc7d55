#include "ops/classical.h"

#include <cmath>
#include <numeric>

#include "runtime/kernel.h"

namespace pippin {
namespace {

constexpr int64_t kMostSweeps = 100;
constexpr double kTolerance = 0.005;

/// Minimises p'Qp over the simplex, one coordinate at a time.
void couple(const double* pairs, int64_t classes, double* p) {
  std::vector<double> q(classes * classes);
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      const double wins = *pairs++;
      q[i * classes + i] += (1 - wins) * (1 - wins);
      q[j * classes + j] += wins * wins;
      q[i * classes + j] = q[j * classes + i] = -wins * (1 - wins);
    }
  }
  std::fill_n(p, classes, 1 / static_cast<double>(classes));
  std::vector<double> qp(classes);
  const auto energy = [&] {
    for (int64_t i = 0; i < classes; ++i)
      qp[i] = std::inner_product(p, p + classes, &q[i * classes], 0.0);
    return std::inner_product(p, p + classes, qp.begin(), 0.0);
  };
  for (int64_t sweep = 0; sweep < std::max(kMostSweeps, classes); ++sweep) {
    const double level = energy();
    const auto is_level = [&](double slope) {
      return std::abs(slope - level) < kTolerance / static_cast<double>(classes);
    };
    if (std::ranges::all_of(qp, is_level)) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double now = energy();
      const double step = (now - qp[i]) / q[i * classes + i];
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) p[j] /= 1 + step;
    }
  }
}

Tensor couple_pairs(const CouplePairs& op, const Call& call) {
  const Tensor pairs = as<double>(call[0]);
  Tensor result(DType::kFloat64, call.shape());
  for (int64_t row = 0; row < pairs.dim(0); ++row) {
    couple(pairs.data<double>() + row * pairs.dim(1), op.classes,
           result.mutable_data<double>() + row * op.classes);
  }
  return result;
}

}  // namespace

void add_classical_kernels(KernelTable& table) { table.add(couple_pairs); }

}  // namespace pippin
