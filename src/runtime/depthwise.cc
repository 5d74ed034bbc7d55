// Each padded input plane is dealt into one phase for each offset within a stride. Every tap then
// reads one phase at a fixed distance from the output's place, so a plane is one long weighted sum.
#include "runtime/depthwise.h"

#include <algorithm>

#include "base/parallel.h"
#include "runtime/vector_math.h"

namespace pippin {
namespace {

struct Phases {
  Phases(const Conv& op, const Shape& input, const Shape& kernel)
      : op(op), height(input[2]), width(input[3]) {
    rows = (height + op.pads[0] + op.pads[2]) / op.strides[0] + 1;
    columns = (width + op.pads[1] + op.pads[3] + op.strides[1] - 1) / op.strides[1];
    for (int64_t y = 0; y < kernel[2]; ++y) {
      for (int64_t x = 0; x < kernel[3]; ++x)
        taps.push_back(place(y * op.dilations[0], x * op.dilations[1]));
    }
  }

  int64_t size() const { return op.strides[0] * op.strides[1] * rows * columns; }

  /// Of a pixel of the padded plane.
  int64_t place(int64_t y, int64_t x) const {
    const int64_t phase = y % op.strides[0] * op.strides[1] + x % op.strides[1];
    return (phase * rows + y / op.strides[0]) * columns + x / op.strides[1];
  }

  /// Leaves the padding as it is.
  void deal(const float* plane, float* phases) const {
    const int64_t step = op.strides[1];
    for (int64_t y = 0; y < height; ++y) {
      const float* row = plane + y * width;
      for (int64_t first = 0; first < std::min(step, width); ++first) {
        float* out = phases + place(y + op.pads[0], first + op.pads[1]);
        if (step == 1) {
          std::copy_n(row, width, out);
        } else {
          for (int64_t x = first; x < width; x += step) *out++ = row[x];
        }
      }
    }
  }

  const Conv& op;
  int64_t height;
  int64_t width;
  int64_t rows;
  int64_t columns;
  Ints taps;
};

}  // namespace

Tensor depthwise_2d(const Conv& op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const Shape& shape) {
  const Phases phases(op, x.shape(), weight.shape());
  const int64_t taps = std::ssize(phases.taps);
  const int64_t sums = shape[2] * phases.columns;
  Tensor y(DType::kFloat32, shape);
  parallel_for(shape[0] * shape[1], sums * taps / 8, [&](int64_t first, int64_t last) {
    std::vector<float> in(phases.size() + phases.columns + simd::kOverrun);
    std::vector<float> out(sums + simd::kOverrun);
    for (int64_t plane = first; plane < last; ++plane) {
      const int64_t filter = plane % shape[1];
      phases.deal(x.data<float>() + plane / (shape[1] / x.dim(1)) * phases.height * phases.width,
                  in.data());
      simd::weighted_sum(in.data(), phases.taps, weight.data<float>() + filter * taps,
                         bias ? bias.data<float>()[filter] : 0, out.data(), sums);
      for (int64_t row = 0; row < shape[2]; ++row) {
        std::copy_n(&out[row * phases.columns], shape[3],
                    y.mutable_data<float>() + (plane * shape[2] + row) * shape[3]);
      }
    }
  });
  return y;
}

}  // namespace pippin
