#include "steps/audio.h"

#include <cmath>
#include <numbers>

#include "ir/builder.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::steps {
namespace {

constexpr int64_t kWindow = 400;
constexpr int64_t kHop = 160;
constexpr int64_t kFrequencies = kWindow / 2 + 1;
constexpr double kSampleRate = 16000;

/// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;
double log_step() { return std::log(6.4) / 27; }

double hertz_at(double mels) {
  return mels < kKneeMels ? mels * kKneeHertz / kKneeMels
                          : kKneeHertz * std::exp((mels - kKneeMels) * log_step());
}

/// The cosines and then the sines of a Fourier transform, under a periodic Hann window.
Tensor fourier_filters() {
  const auto angle = [](int64_t steps) {
    return 2 * std::numbers::pi * static_cast<double>(steps % kWindow) / kWindow;
  };
  std::vector<double> taps;
  for (const double phase : {0.0, std::numbers::pi / 2}) {
    for (int64_t frequency = 0; frequency < kFrequencies; ++frequency) {
      for (int64_t i = 0; i < kWindow; ++i)
        taps.push_back((1 - std::cos(angle(i))) / 2 * std::cos(angle(frequency * i) - phase));
    }
  }
  return Tensor::of({2 * kFrequencies, 1, kWindow}, taps);
}

/// Triangles of equal area.
Tensor mel_filters(int64_t bands) {
  const double top = kKneeMels + std::log(kSampleRate / 2 / kKneeHertz) / log_step();
  const auto corner = [&](int64_t i) {
    return hertz_at(top * static_cast<double>(i) / static_cast<double>(bands + 1));
  };
  std::vector<double> weights;
  for (int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    for (int64_t frequency = 0; frequency < kFrequencies; ++frequency) {
      const double hertz = kSampleRate * static_cast<double>(frequency) / kWindow;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      weights.push_back(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return Tensor::of({bands, kFrequencies, 1}, weights);
}

}  // namespace

Value log_mel(Value sound, int64_t bands) {
  constexpr double kFaintest = 1e-10;
  constexpr double kDecadesKept = 8;
  require_float(sound);
  require_rank(sound, 2, "sound");
  require(bands <= kFrequencies, "there are at most {} bands", kFrequencies);
  Builder& b = sound.builder();
  const auto filtered = [&](Value x, const Tensor& filters, int64_t stride) {
    return b.add(Conv{{stride}, {1}, {0, 0}}, x, b.constant(filters.cast(x.dtype())));
  };

  // The last frame is left out.
  const Value centred = pad(unsqueeze(sound, {1}), {0, 0, kWindow / 2}, {0, 0, kWindow / 2 - kHop},
                            Pad::Mode::kReflect);
  const Values parts = split_evenly(filtered(centred, fourier_filters(), kHop), 1, 2);
  const Value mels = filtered(square(parts[0]) + square(parts[1]), mel_filters(bands), 1);
  const Value decades = log(maximum(mels, kFaintest)) / std::numbers::ln10;
  return (maximum(decades, reduce_max(decades, {1, 2}, kKeepDims) - kDecadesKept) + 4) / 4;
}

Value standardize(Value sound) {
  constexpr double kEpsilon = 1e-7;
  require(sound.rank() > 0, "it needs an axis of samples, and gets {}", sound.type());
  return sound.builder().add(LayerNorm{sound.rank() - 1, kEpsilon}, sound);
}

}  // namespace pippin::steps
