#include "runtime/pixels.h"

#include <algorithm>

#include "base/parallel.h"
#include "runtime/simd/packed.h"

namespace pippin {
namespace {

/// Unlike `Floats::copy`, it needs no slack.
void copy_exactly(const simd::Floats& x, int64_t first, int64_t count, float* out) {
  const int64_t safe = std::max<int64_t>(count - simd::kSlack, 0);
  x.copy(first, safe, out);
  std::array<float, 2 * simd::kSlack> scratch;
  std::copy_n(x.read(first + safe, count - safe, scratch.data()), count - safe, out + safe);
}

}  // namespace

WindowAxis::Taps WindowAxis::taps_within(int64_t index) const {
  const auto taps_before = [&](int64_t limit) {
    const int64_t distance = std::max<int64_t>(limit - start(index), 0);
    return std::min(kernel, dilation == 1 ? distance : simd::ceil_div(distance, dilation));
  };
  return {taps_before(0), taps_before(input)};
}

PixelWindow::PixelWindow(const Shape& input, const Shape& output, const Ints& kernel,
                         const Ints& strides, const Ints& dilations, const Ints& pads)
    : batch(input.front()), channels(input.back()) {
  const auto axis = [&](size_t i) {
    return WindowAxis{input[i + 1], output[i + 1], kernel[i], strides[i], dilations[i], pads[i]};
  };
  if (kernel.size() == 2) down = axis(0);
  across = axis(kernel.size() - 1);
}

Tensor widened(const simd::Floats& numbers) {
  if (numbers.codes().dtype() == DType::kFloat32) return numbers.codes();
  Tensor wide(DType::kFloat32, numbers.shape());
  parallel_for(wide.size(), 1, [&](int64_t first, int64_t last) {
    copy_exactly(numbers, first, last - first, wide.mutable_data<float>() + first);
  });
  return wide;
}

Tensor padded_pixels(const simd::Floats& x, const PixelWindow& window) {
  const WindowAxis& down = window.down;
  const WindowAxis& across = window.across;
  const int64_t channels = window.channels;
  if (down.pad == 0 && across.pad == 0 && down.covered() <= down.input &&
      across.covered() <= across.input)
    return widened(x).reshaped({window.batch, down.input, across.input, channels});
  const int64_t height = down.covered();
  const int64_t width = across.covered();
  Tensor padded(DType::kFloat32, {window.batch, height, width, channels});
  const int64_t before = std::min(across.pad, width);
  const int64_t kept = std::min(across.input, width - before);
  parallel_for(window.batch * height, width * channels, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      float* out = padded.mutable_data<float>() + row * width * channels;
      const int64_t source = row % height - down.pad;
      if (source < 0 || source >= down.input) {
        std::fill_n(out, width * channels, 0);
        continue;
      }
      std::fill_n(out, before * channels, 0);
      copy_exactly(x, (row / height * down.input + source) * across.input * channels,
                   kept * channels, out + before * channels);
      std::fill(out + (before + kept) * channels, out + width * channels, 0);
    }
  });
  return padded;
}

}  // namespace pippin
