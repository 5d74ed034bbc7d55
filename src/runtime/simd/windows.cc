// Where the channels are no whole number of vectors, the last vector overlaps the one before it.
#include "runtime/simd/windows.h"

#include <cmath>

// clang-format off
#include "runtime/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/windows.cc"
#include <hwy/foreach_target.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

/// `kPixels` pixels from `pixel` on, by `kWidth` vectors from `channel` on.
template <Combine kCombine, int64_t kPixels, int64_t kWidth, class D>
HWY_INLINE void combine_block(D d, const WindowRun& run, int64_t pixel, int64_t channel) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kWeighs = kCombine == Combine::kWeightedSum;
  hn::Vec<D> totals[kPixels * kWidth];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kPixels * kWidth; ++i) {
    totals[i] = kWeighs ? hn::LoadU(d, run.weights + channel + i % kWidth * kStep)
                        : hn::Set(d, kCombine == Combine::kMean ? 0 : -INFINITY);
  }
  const int64_t step = run.step;
  const int64_t origin = run.origin + pixel * step + channel;
  for (const Tap& tap : run.taps) {
    const float* in = run.in + (origin + tap.input);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kPixels * kWidth; ++i) {
      const auto x = hn::LoadU(d, in + i / kWidth * step + i % kWidth * kStep);
      if constexpr (kWeighs) {
        const float* weights = run.weights + tap.weights + channel + i % kWidth * kStep;
        totals[i] = hn::MulAdd(x, hn::LoadU(d, weights), totals[i]);
      } else {
        totals[i] = kCombine == Combine::kMean ? hn::Add(x, totals[i]) : larger(x, totals[i]);
      }
    }
  }
  const auto lowest = hn::Set(d, run.bounds.lowest);
  const auto highest = hn::Set(d, run.bounds.highest);
  const auto divisor = hn::Set(d, run.divisor);
  const int64_t channels = run.channels;
  float* out = run.out + pixel * channels + channel;
#pragma GCC unroll 8
  for (int64_t i = 0; i < kPixels * kWidth; ++i) {
    const auto total = kCombine == Combine::kMean ? hn::Div(totals[i], divisor) : totals[i];
    hn::StoreU(clipped(total, lowest, highest), d,
               out + i / kWidth * channels + i % kWidth * kStep);
  }
}

template <Combine kCombine, int64_t kPixels, class D>
HWY_INLINE void combine_pixels(D d, const WindowRun& run, int64_t pixel) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr int64_t kWidth = kPixels == 1 ? 4 : 2;
  int64_t channel = 0;
  for (; channel + kWidth * kStep <= run.channels; channel += kWidth * kStep)
    combine_block<kCombine, kPixels, kWidth>(d, run, pixel, channel);
  for (; channel < run.channels; channel += kStep)
    combine_block<kCombine, kPixels, 1>(d, run, pixel, std::min(channel, run.channels - kStep));
}

template <Combine kCombine, class D>
HWY_NOINLINE void combine_in_vectors(D d, const WindowRun& run) {
  constexpr int64_t kPixels = 4;
  int64_t pixel = 0;
  for (; pixel + kPixels <= run.pixels; pixel += kPixels)
    combine_pixels<kCombine, kPixels>(d, run, pixel);
  for (; pixel < run.pixels; ++pixel) combine_pixels<kCombine, 1>(d, run, pixel);
}

template <Combine kCombine>
void combine_as(const WindowRun& run) {
  if (run.channels >= kLanes) return combine_in_vectors<kCombine>(Tag(), run);
  if (run.channels >= 4) return combine_in_vectors<kCombine>(hn::CappedTag<float, 4>(), run);
  combine_in_vectors<kCombine>(hn::CappedTag<float, 1>(), run);
}

void combine_windows(const WindowRun& run) {
  if (run.combine == Combine::kWeightedSum) return combine_as<Combine::kWeightedSum>(run);
  if (run.combine == Combine::kMean) return combine_as<Combine::kMean>(run);
  combine_as<Combine::kLargest>(run);
}

void mix_lines(std::span<const Mixture> mixtures, int64_t length, float* out) {
  for (const Mixture mixture : mixtures) {
    if (length < kLanes) {
      for (int64_t i = 0; i < length; ++i)
        out[i] =
            mixture.first[i] * mixture.first_weight + mixture.second[i] * mixture.second_weight;
    }
    for (int64_t next = 0; next < length && length >= kLanes; next += kLanes) {
      const int64_t i = std::min(next, length - kLanes);
      const Vector first = hn::Mul(load(mixture.first + i), all(mixture.first_weight));
      const Vector second = hn::Mul(load(mixture.second + i), all(mixture.second_weight));
      store(hn::Add(first, second), out + i);
    }
    out += length;
  }
}

HWY_INLINE void input_terms(Vector d0, Vector d1, Vector d2, Vector d3, Vector* terms) {
  terms[0] = hn::Sub(d0, d2);
  terms[1] = hn::Add(d1, d2);
  terms[2] = hn::Sub(d2, d1);
  terms[3] = hn::Sub(d1, d3);
}

HWY_INLINE void output_pair(Vector m0, Vector m1, Vector m2, Vector m3, Vector* pair) {
  pair[0] = hn::Add(hn::Add(m0, m1), m2);
  pair[1] = hn::Sub(hn::Sub(m1, m2), m3);
}

void terms_of_inputs(const float* in, int64_t down, int64_t channels, float* terms, int64_t pitch) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    Vector rows[4][4];
#pragma GCC unroll 4
    for (int64_t i = 0; i < 4; ++i) {
      const float* row = in + i * down + channel;
      input_terms(load(row), load(row + channels), load(row + 2 * channels),
                  load(row + 3 * channels), rows[i]);
    }
#pragma GCC unroll 4
    for (int64_t j = 0; j < 4; ++j) {
      Vector column[4];
      input_terms(rows[0][j], rows[1][j], rows[2][j], rows[3][j], column);
#pragma GCC unroll 4
      for (int64_t i = 0; i < 4; ++i) store(column[i], terms + (4 * i + j) * pitch + channel);
    }
  }
}

void outputs_of_terms(const float* terms, int64_t pitch, int64_t channels, Bounds bounds,
                      float* out, int64_t down) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    Vector rows[4][2];
#pragma GCC unroll 4
    for (int64_t i = 0; i < 4; ++i) {
      const float* row = terms + 4 * i * pitch + channel;
      output_pair(load(row), load(row + pitch), load(row + 2 * pitch), load(row + 3 * pitch),
                  rows[i]);
    }
#pragma GCC unroll 2
    for (int64_t j = 0; j < 2; ++j) {
      Vector column[2];
      output_pair(rows[0][j], rows[1][j], rows[2][j], rows[3][j], column);
#pragma GCC unroll 2
      for (int64_t i = 0; i < 2; ++i) {
        store(clipped(column[i], all(bounds.lowest), all(bounds.highest)),
              out + i * down + j * channels + channel);
      }
    }
  }
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(combine_windows);
HWY_EXPORT(mix_lines);
HWY_EXPORT(terms_of_inputs);
HWY_EXPORT(outputs_of_terms);

void combine_windows(const WindowRun& run) { HWY_DYNAMIC_DISPATCH(combine_windows)(run); }

void mix_lines(std::span<const Mixture> mixtures, int64_t length, float* out) {
  HWY_DYNAMIC_DISPATCH(mix_lines)(mixtures, length, out);
}

void terms_of_inputs(const float* in, int64_t down, int64_t channels, float* terms, int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(terms_of_inputs)(in, down, channels, terms, pitch);
}

void outputs_of_terms(const float* terms, int64_t pitch, int64_t channels, Bounds bounds,
                      float* out, int64_t down) {
  HWY_DYNAMIC_DISPATCH(outputs_of_terms)(terms, pitch, channels, bounds, out, down);
}

}  // namespace pippin::simd
#endif
