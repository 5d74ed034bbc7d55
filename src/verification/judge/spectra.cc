#include "verification/judge/spectra.h"

#include <cmath>
#include <numbers>

#include "ops/linear.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr int64_t kFrame = 512;
constexpr int64_t kHop = 256;
constexpr int64_t kBins = kFrame / 2 + 1;

/// Rows of cosines and of sines, in turn, under a Hann window.
Tensor fourier_basis() {
  constexpr double kTurn = 2 * std::numbers::pi / kFrame;
  std::vector<float> basis(2 * kBins * kFrame);
  for (int64_t i = 0; i < std::ssize(basis); ++i) {
    const int64_t bin = i / kFrame / 2;
    const auto time = static_cast<double>(i % kFrame);
    const double angle = kTurn * time * static_cast<double>(bin);
    const double wave = i / kFrame % 2 == 0 ? std::cos(angle) : std::sin(angle);
    basis[i] = static_cast<float>(wave * (1 - std::cos(kTurn * time)) / 2);
  }
  return Tensor::of({2 * kBins, kFrame}, basis);
}

/// [frames, bins]. The first sample and the last lie in the middle of a frame.
std::vector<double> power_spectra(const Tensor& sound) {
  static const Tensor basis = fourier_basis();
  const int64_t count = sound.size() / kHop + 2;
  Tensor frames = Tensor::zeros(DType::kFloat32, {count, kFrame});
  for (int64_t i = 0; i < frames.size(); ++i) {
    const int64_t time = (i / kFrame - 1) * kHop + i % kFrame;
    const bool is_there =
        0 <= time && time < sound.size() && std::isfinite(sound.data<float>()[time]);
    if (is_there) frames.mutable_data<float>()[i] = sound.data<float>()[time];
  }
  const std::vector<double> parts = evaluate(Linear{}, {frames, basis}).front().to_doubles();
  std::vector<double> powers(count * kBins);
  for (size_t i = 0; i < powers.size(); ++i)
    powers[i] = parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1];
  return powers;
}

}  // namespace

Reading spectral_distance(const Tensor& want, const Tensor& got) {
  const std::vector<double> expected = power_spectra(want);
  const std::vector<double> actual = power_spectra(got);
  const double floor = 1e-6 * std::ranges::max(expected) + 1e-20;
  Reading distance{Measure::kSpectralDistance, 0, 0};
  for (size_t start = 0; start < expected.size(); start += kBins) {
    double squares = 0;
    bool is_heard = false;
    for (size_t i = start; i < start + kBins; ++i) {
      squares += std::pow(10 * std::log10((actual[i] + floor) / (expected[i] + floor)), 2);
      is_heard = is_heard || expected[i] > floor;
    }
    distance.distance += std::sqrt(squares / kBins);
    distance.count += is_heard ? 1 : 0;
  }
  return distance;
}

}  // namespace pippin
