// Lloyd's algorithm on a histogram. In one dimension a cluster is a run of bins, so a round costs a
// binary search for each centre, however many values there are.
#include "compression/rounding/k_means.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace pippin {
namespace {

constexpr int kMostRounds = 300;
constexpr int64_t kBins = 1 << 16;
constexpr uint16_t kSign = 0x8000;

/// The distinct values at fp16's precision, in rising order, with running totals before each.
struct Histogram {
  explicit Histogram(const Constant& source) {
    std::vector<int64_t> bins(kBins);
    source.cast(DType::kFloat16).stream([&](Bytes piece) {
      for (size_t at = 0; at < piece.size(); at += sizeof(uint16_t)) {
        uint16_t bits = 0;
        std::memcpy(&bits, &piece[at], sizeof bits);
        ++bins[bits];
      }
    });
    for (int64_t rank = 0; rank < kBins; ++rank) {
      const auto bits = static_cast<uint16_t>(rank < kSign ? ~rank : rank - kSign);
      if (bins[bits] == 0) continue;
      const double value =
          Tensor::from_bytes(DType::kFloat16, {}, std::as_bytes(std::span(&bits, 1))).item();
      refuse_unless(std::isfinite(value), "weights beyond fp16's range cannot be put in a palette");
      values.push_back(value);
      counts.push_back(counts.back() + static_cast<double>(bins[bits]));
      sums.push_back(sums.back() + value * static_cast<double>(bins[bits]));
    }
  }

  size_t bins_up_to(double value) const {
    return std::upper_bound(values.begin(), values.end(), value) - values.begin();
  }

  std::vector<double> values;
  std::vector<double> counts{0};
  std::vector<double> sums{0};
};

/// The best centres lie as densely as the cube root of the values' density, and that is the start.
std::vector<double> first_centres(const Histogram& histogram, int64_t count) {
  constexpr int64_t kCells = 1024;
  const double lowest = histogram.values.front();
  const double width = (histogram.values.back() - lowest) / kCells;
  std::vector<double> mass{0};
  double before = 0;
  for (int64_t cell = 1; cell <= kCells; ++cell) {
    const double so_far =
        histogram.counts[histogram.bins_up_to(lowest + width * static_cast<double>(cell))];
    mass.push_back(mass.back() + std::round(16 * std::cbrt(so_far - before)));
    before = so_far;
  }
  std::vector<double> centres;
  for (int64_t i = 0; i < count; ++i) {
    const double wanted = mass.back() * (static_cast<double>(i) + 0.5) / static_cast<double>(count);
    const auto cell = std::upper_bound(mass.begin(), mass.end(), wanted) - mass.begin() - 1;
    centres.push_back(lowest + width * (static_cast<double>(cell) +
                                        (wanted - mass[cell]) / (mass[cell + 1] - mass[cell])));
  }
  return centres;
}

std::vector<double> moved_to_means(const Histogram& histogram, const std::vector<double>& centres) {
  std::vector<double> means = centres;
  size_t first = 0;
  for (size_t i = 0; i < centres.size(); ++i) {
    const size_t last =
        histogram.bins_up_to(i + 1 < centres.size() ? (centres[i] + centres[i + 1]) / 2 : INFINITY);
    if (last > first)
      means[i] = (histogram.sums[last] - histogram.sums[first]) /
                 (histogram.counts[last] - histogram.counts[first]);
    first = last;
  }
  return means;
}

}  // namespace

std::vector<float> k_means(const Constant& values, int64_t count) {
  const Histogram histogram(values);
  std::vector<double> centres = histogram.values;
  if (std::ssize(centres) > count) centres = first_centres(histogram, count);
  for (int round = 0; round < kMostRounds; ++round) {
    const std::vector<double> means = moved_to_means(histogram, centres);
    if (std::exchange(centres, means) == means) break;
  }
  centres.resize(count, centres.back());
  return {centres.begin(), centres.end()};
}

}  // namespace pippin
