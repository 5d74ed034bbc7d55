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
#include "runtime/simd/windows.h"

namespace pippin {
namespace {

using simd::kPanelWidth;
using PanelRow = std::array<float, kPanelWidth>;

/// m1 of both axes, which each of the four outputs has once.
constexpr int64_t kTermWithBias = 5;

std::array<PanelRow, 4> weight_terms(const float* g0, const float* g1, const float* g2) {
  std::array<PanelRow, 4> terms;
  for (int64_t i = 0; i < kPanelWidth; ++i) {
    terms[0][i] = g0[i];
    terms[1][i] = (g0[i] + g1[i] + g2[i]) / 2;
    terms[2][i] = (g0[i] - g1[i] + g2[i]) / 2;
    terms[3][i] = g2[i];
  }
  return terms;
}

/// From one row of each of the nine taps, which are `step` apart, to terms that are `pitch` apart.
void transform_weights(const float* taps, int64_t step, float* terms, int64_t pitch) {
  const auto terms_of_row = [&](int64_t row) {
    const float* first = taps + 3 * row * step;
    return weight_terms(first, first + step, first + 2 * step);
  };
  const std::array rows{terms_of_row(0), terms_of_row(1), terms_of_row(2)};
  for (int64_t j = 0; j < 4; ++j) {
    const auto column = weight_terms(rows[0][j].data(), rows[1][j].data(), rows[2][j].data());
    for (int64_t i = 0; i < 4; ++i) std::ranges::copy(column[i], terms + (4 * i + j) * pitch);
  }
}

/// The window of 4 by 4 that each tile reads.
PixelWindow of_tiles(PixelWindow window) {
  for (WindowAxis* axis : {&window.down, &window.across})
    *axis = {axis->input, (axis->output + 1) / 2, 4, 2, 1, axis->pad};
  return window;
}

/// Takes a band of tiles at a time, in the order of their rows.
class Winograd {
 public:
  Winograd(const PixelWindow& window, const simd::Floats& x, const Tensor& weights, int64_t filters,
           const simd::BoundedOutlet& result)
      : window_(window),
        tiles_(of_tiles(window)),
        pixels_(padded_pixels(x, tiles_)),
        weights_(weights),
        filters_(filters),
        result_(result) {}

  void run() const {
    constexpr int64_t kBandElements = 3072;  // Of each term, so that all of them stay in cache.
    constexpr int64_t kLowestBand = 30;
    const int64_t count = window_.batch * tiles_.down.output * tiles_.across.output;
    const int64_t usual =
        std::clamp(kBandElements / (window_.channels + filters_), kLowestBand, kTallestBand);
    const int64_t height =
        simd::band_height(count, usual, 2 * simd::kTileHeight, simd::kTileHeight / 2);
    parallel_for(simd::ceil_div(count, height), 4 * height * window_.channels * filters_,
                 [&](int64_t first, int64_t last) {
                   for (int64_t top = first * height; top < last * height; top += height)
                     run_band(top, std::min(height, count - top));
                 });
  }

 private:
  static constexpr int64_t kTallestBand = 96;

  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  Corner corner_of(int64_t tile) const {
    const int64_t row = tile / tiles_.across.output;
    return {row / tiles_.down.output, row % tiles_.down.output * 2,
            tile % tiles_.across.output * 2};
  }

  /// An odd number of cache lines, so that the terms fall into different sets.
  static int64_t pitch_for(int64_t size) { return (simd::ceil_div(size, 16) | 1) * 16; }

  void run_band(int64_t top, int64_t height) const {
    const int64_t channels = window_.channels;
    const int64_t input_pitch = pitch_for(height * channels);
    const int64_t sum_pitch = pitch_for(height * filters_);
    float* inputs =
        simd::thread_scratch(kWinogradTerms * (input_pitch + sum_pitch) + 4 * height * filters_);
    float* sums = inputs + kWinogradTerms * input_pitch;
    std::array<int64_t, kTallestBand> starts;
    const int64_t down = pixels_.dim(2) * channels;
    for (int64_t i = 0; i < height; ++i) {
      const auto [image, row, column] = corner_of(top + i);
      const float* in = pixels_.data<float>() + (image * pixels_.dim(1) + row) * down;
      starts[i] = i * channels;
      simd::terms_of_inputs(in + column * channels, down, channels, inputs + starts[i],
                            input_pitch);
    }
    for (int64_t term = 0; term < kWinogradTerms; ++term) {
      const simd::Patches rows{inputs + term * input_pitch, std::span(starts.data(), height),
                               simd::kOneRun, channels};
      const float* panels = weights_.data<float>() + term * (weights_.size() / kWinogradTerms);
      simd::multiply(
          simd::PackedTiles{rows, panels, filters_, {}, sums + term * sum_pitch, filters_});
    }
    for (int64_t done = 0; done < height;) {
      const Corner corner = corner_of(top + done);
      const int64_t count = std::min(height - done, tiles_.across.output - corner.column / 2);
      put_tiles(corner, count, sums + done * filters_, sum_pitch,
                sums + kWinogradTerms * sum_pitch);
      done += count;
    }
  }

  /// `count` tiles of one row.
  void put_tiles(Corner corner, int64_t count, const float* sums, int64_t pitch,
                 float* scratch) const {
    const int64_t down = 2 * count * filters_;
    for (int64_t i = 0; i < count; ++i) {
      simd::outputs_of_terms(sums + i * filters_, pitch, filters_, result_.bounds,
                             scratch + 2 * i * filters_, down);
    }
    const int64_t width = std::min(2 * count, window_.across.output - corner.column);
    for (int64_t i = 0; i < 2 && corner.row + i < window_.down.output; ++i) {
      const int64_t row = corner.image * window_.down.output + corner.row + i;
      result_.outlet.put((row * window_.across.output + corner.column) * filters_, width * filters_,
                         scratch + i * down);
    }
  }

  const PixelWindow& window_;
  PixelWindow tiles_;
  Tensor pixels_;
  const Tensor& weights_;
  int64_t filters_;
  const simd::BoundedOutlet& result_;
};

}  // namespace

bool suits_winograd(const PackedLayer& layer, const Dim& pixels) {
  constexpr int64_t kFewestPixels = 128;
  return layer.kernel == Ints{3, 3} && layer.conv.groups == 1 && all_equal(layer.conv.strides, 1) &&
         all_equal(layer.conv.dilations, 1) && pixels.highest() >= kFewestPixels &&
         std::min(layer.filters, layer.channels) >= simd::kFewestTermChannels;
}

Tensor terms_of_weights(const Tensor& packed) {
  const int64_t panels = packed.dim(1);
  const int64_t channels = (packed.dim(2) - 1) / 9;
  Tensor terms(DType::kFloat32, {kWinogradTerms, panels, 1 + channels, kPanelWidth});
  const int64_t pitch = terms.size() / kWinogradTerms;
  parallel_for(panels, 256 * channels, [&](int64_t first, int64_t last) {
    for (int64_t panel = first; panel < last; ++panel) {
      const float* in = packed.data<float>() + panel * packed.dim(2) * kPanelWidth;
      float* out = terms.mutable_data<float>() + panel * (1 + channels) * kPanelWidth;
      for (int64_t term = 0; term < kWinogradTerms; ++term)
        std::fill_n(out + term * pitch, kPanelWidth, 0);
      std::copy_n(in, kPanelWidth, out + kTermWithBias * pitch);
      for (int64_t row = 1; row <= channels; ++row) {
        transform_weights(in + row * kPanelWidth, channels * kPanelWidth, out + row * kPanelWidth,
                          pitch);
      }
    }
  });
  return terms;
}

void convolve_by_winograd(const PixelWindow& window, const simd::Floats& x, const Tensor& terms,
                          int64_t filters, const simd::BoundedOutlet& result) {
  Winograd(window, x, terms, filters, result).run();
}

}  // namespace pippin
