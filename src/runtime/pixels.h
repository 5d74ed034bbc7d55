// The geometry of windows on channels-last data.
#pragma once

#include "runtime/simd/floats.h"

namespace pippin {

/// How a window slides along one spatial axis.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;  ///< Before the input.

  struct Taps {
    int64_t first;
    int64_t last;
    bool operator==(const Taps& other) const = default;
  };

  /// Where in the input the window of an output begins. That may be in the padding.
  int64_t start(int64_t index) const { return index * stride - pad; }
  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// The length, with its padding, that all the windows cover.
  int64_t covered() const { return (output - 1) * stride + extent(); }
  /// Those of an output's taps that miss the padding.
  Taps taps_within(int64_t index) const;
};

/// Data with one spatial axis counts as one row.
struct PixelWindow {
  PixelWindow(const Shape& input, const Shape& output, const Ints& kernel, const Ints& strides,
              const Ints& dilations, const Ints& pads);

  int64_t batch;
  int64_t channels;  ///< Of the input.
  WindowAxis down;
  WindowAxis across;
};

/// The numbers as fp32, which they may be already.
Tensor widened(const simd::Floats& numbers);

/// [batch, rows, columns, channels] in fp32: x, with the zeros that the windows cover around it.
Tensor padded_pixels(const simd::Floats& x, const PixelWindow& window);

}  // namespace pippin
