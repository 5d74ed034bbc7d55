// Loops over channels-last pixels, whose vectors run along the channels.
#pragma once

#include <span>

#include "runtime/simd/floats.h"

namespace pippin::simd {

enum class Combine : uint8_t { kWeightedSum, kMean, kLargest };

/// One position of a window: where its channels lie in the input, and where its weights do.
struct Tap {
  int64_t input;
  int64_t weights;
};

/// Neighbouring pixels of a result, whose windows have the same taps. Channels do not mix.
struct WindowRun {
  Combine combine;
  const float* in;
  int64_t origin;  ///< Of the first pixel's window in the input. It may lie in the padding.
  int64_t step;    ///< From one window to the next.
  std::span<const Tap> taps;
  int64_t pixels;
  int64_t channels;
  const float* weights;  ///< For a weighted sum. They begin with the bias.
  float divisor;         ///< For a mean.
  Bounds bounds;
  float* out;
};

void combine_windows(const WindowRun& run);

/// Two lines, and how much of each goes into a third.
struct Mixture {
  const float* first;
  const float* second;
  float first_weight;
  float second_weight;
};

/// A line of `length` for each mixture, one after another.
void mix_lines(std::span<const Mixture> mixtures, int64_t length, float* out);

/// Winograd's transforms need at least so many channels.
inline constexpr int64_t kFewestTermChannels = 16;

/// From 4 by 4 pixels, whose rows are `down` apart, to 16 terms that are `pitch` apart.
void terms_of_inputs(const float* in, int64_t down, int64_t channels, float* terms, int64_t pitch);
/// From 16 such terms to 2 by 2 pixels.
void outputs_of_terms(const float* terms, int64_t pitch, int64_t channels, Bounds bounds,
                      float* out, int64_t down);

}  // namespace pippin::simd
