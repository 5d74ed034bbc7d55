// Along one axis, with inputs d0 to d3 and weights g0 to g2, the four products are
//
//   m0 = (d0 - d2) g0                  m1 = (d1 + d2) (g0 + g1 + g2) / 2
//   m3 = (d1 - d3) g2                  m2 = (d2 - d1) (g0 - g1 + g2) / 2
//
// and the two outputs m0 + m1 + m2 and m1 - m2 - m3. A tile is 2 by 2 outputs, and a term is one of
// the 4 by 4 pairs of such products.
#include "runtime/winograd.h"

#include "base/lists.h"
#include "base/parallel.h"
#include "runtime/simd/lines.h"
#include "runtime/simd/product.h"

namespace pippin {
namespace {

using simd::Floats;

constexpr int64_t kTerms = 16;

struct Tap {
  int64_t index;
  float sign;
};

constexpr Tap kInputs[4][2] = {
    {{0, 1}, {2, -1}}, {{1, 1}, {2, 1}}, {{2, 1}, {1, -1}}, {{1, 1}, {3, -1}}};
constexpr float kOutputs[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};

std::array<float, 4> weight_terms(float g0, float g1, float g2) {
  return {g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2};
}

/// [filters, terms, channels]
Tensor transformed(const Floats& weight) {
  const int64_t channels = weight.dim(1);
  Tensor all(DType::kFloat32, {weight.dim(0), kTerms, channels});
  parallel_for(weight.dim(0), 40 * channels, [&](int64_t first, int64_t last) {
    std::vector<float> scratch(9 * channels + simd::kSlack);
    for (int64_t filter = first; filter < last; ++filter) {
      const float* g = weight.read(filter * 9 * channels, 9 * channels, scratch.data());
      float* out = all.mutable_data<float>() + filter * kTerms * channels;
      for (int64_t channel = 0; channel < channels; ++channel, g += 9) {
        const std::array rows{weight_terms(g[0], g[1], g[2]), weight_terms(g[3], g[4], g[5]),
                              weight_terms(g[6], g[7], g[8])};
        for (int64_t j = 0; j < 4; ++j) {
          const std::array<float, 4> column = weight_terms(rows[0][j], rows[1][j], rows[2][j]);
          for (int64_t i = 0; i < 4; ++i) out[(4 * i + j) * channels + channel] = column[i];
        }
      }
    }
  });
  return all;
}

/// The window of 4 by 4 that each tile reads.
SlidingWindow of_tiles(const SlidingWindow& window) {
  SlidingWindow tiles{window.input, {}, {4, 4}, {2, 2}, {1, 1}, window.pads};
  for (size_t axis = 0; axis < 2; ++axis) {
    tiles.output.push_back((window.output[axis] + 1) / 2);
    tiles.pads[2 + axis] += window.output[axis] % 2;
  }
  return tiles;
}

class Winograd {
 public:
  Winograd(const SlidingWindow& window, const Floats& x, const Floats& weight)
      : height_(window.output[0]),
        width_(window.output[1]),
        filters_(weight.dim(0)),
        channels_(weight.dim(1)),
        tiles_(of_tiles(window)),
        phases_(tiles_),
        planes_(phases_.dealt(x)),
        weights_(transformed(weight)) {}

  void run(int64_t batch, const simd::Outlet& outlet) const {
    constexpr int64_t kUsualTiles = 128;
    const int64_t rows = tiles_.output[0];
    const int64_t step = std::max<int64_t>(kUsualTiles / (tiles_.output[1] + 1), 1);
    const int64_t bands = (rows + step - 1) / step;
    parallel_for(batch * bands, kUsualTiles * filters_ * channels_,
                 [&](int64_t first, int64_t last) {
                   for (int64_t task = first; task < last; ++task) {
                     const int64_t band = task % bands;
                     run_band(task / bands, rows * band / bands, rows * (band + 1) / bands, outlet);
                   }
                 });
  }

 private:
  /// The rows of tiles from `top` up to `bottom`, as one line with some spare positions between
  /// them.
  void run_band(int64_t image, int64_t top, int64_t bottom, const simd::Outlet& outlet) const {
    const int64_t start = phases_.output_rows[top];
    const int64_t count = phases_.output_rows[bottom - 1] + tiles_.output[1] - start;
    Tensor inputs(DType::kFloat32, {channels_ * count + simd::kOverrun});
    const Floats input_rows(inputs);
    Tensor sums = Tensor::zeros(DType::kFloat32, {filters_, 4, count});
    for (int64_t term = 0; term < kTerms; ++term) {
      mix_inputs(term, planes_.data<float>() + image * channels_ * phases_.size + start, count,
                 inputs.mutable_data<float>());
      const auto add = [&](int64_t filter, int64_t first, int64_t length, const float* values) {
        for (int64_t corner = 0; corner < 4; ++corner) {
          const float sign = kOutputs[corner / 2][term / 4] * kOutputs[corner % 2][term % 4];
          float* sum = sums.mutable_data<float>() + (filter * 4 + corner) * count + first;
          if (sign != 0) simd::add_scaled(values, sign, sum, length);
        }
      };
      simd::multiply({filters_, count, channels_,
                      simd::StoredRows(weights_, term * channels_, kTerms * channels_),
                      simd::StoredRows(input_rows, 0, count), false, add});
    }
    put(sums, image, top, bottom, outlet);
  }

  void mix_inputs(int64_t term, const float* planes, int64_t count, float* out) const {
    std::array<int64_t, 4> offsets{};
    std::array<float, 4> signs{};
    for (size_t i = 0; i < 4; ++i) {
      const Tap& down = kInputs[term / 4][i / 2];
      const Tap& across = kInputs[term % 4][i % 2];
      offsets[i] = phases_.taps[4 * down.index + across.index];
      signs[i] = down.sign * across.sign;
    }
    for (int64_t channel = 0; channel < channels_; ++channel) {
      simd::weighted_sum(planes + channel * phases_.size, offsets, signs.data(),
                         out + channel * count, count);
    }
  }

  /// `sums` is [filters, corners of a tile, positions].
  void put(const Tensor& sums, int64_t image, int64_t top, int64_t bottom,
           const simd::Outlet& outlet) const {
    const int64_t count = sums.dim(2);
    const int64_t rows = std::min(2 * bottom, height_) - 2 * top;
    const int64_t pairs = tiles_.output[1];
    std::vector<float> dense(rows * width_ + 1);
    for (int64_t filter = 0; filter < filters_; ++filter) {
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t index = phases_.output_rows[top + row / 2] - phases_.output_rows[top];
        const float* even = sums.data<float>() + (filter * 4 + row % 2 * 2) * count + index;
        float* out = &dense[row * width_];
        for (int64_t i = 0; i < pairs; ++i) {
          out[2 * i] = even[i];
          out[2 * i + 1] = even[count + i];
        }
      }
      const int64_t plane = image * filters_ + filter;
      outlet.put((plane * height_ + 2 * top) * width_, rows * width_, dense.data());
    }
  }

  int64_t height_;
  int64_t width_;
  int64_t filters_;
  int64_t channels_;
  SlidingWindow tiles_;
  Phases phases_;
  Tensor planes_;
  Floats weights_;
};

}  // namespace

bool suits_winograd(const SlidingWindow& window, const Shape& weight) {
  constexpr int64_t kFewestChannels = 32;
  constexpr int64_t kShortestSide = 20;
  return window.kernel == Ints{3, 3} && all_equal(window.strides, 1) &&
         all_equal(window.dilations, 1) && std::min(weight[0], weight[1]) >= kFewestChannels &&
         sorted(window.output).front() >= kShortestSide;
}

void convolve_by_winograd(const SlidingWindow& window, const Floats& x, const Floats& weight,
                          const simd::Outlet& outlet) {
  Winograd(window, x, weight).run(x.dim(0), outlet);
}

}  // namespace pippin
