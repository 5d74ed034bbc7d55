// Convolutions and pools on channels-last data.
#include "base/parallel.h"
#include "runtime/fast.h"
#include "runtime/own_ops.h"
#include "runtime/pixels.h"
#include "runtime/simd/windows.h"
#include "runtime/winograd.h"

namespace pippin {
namespace {

/// Windows whose channels do not mix. They read the input where it lies, and leave out the taps
/// that fall in the padding.
class ChannelwiseWindows {
 public:
  ChannelwiseWindows(const PixelWindow& window, const FastCall& call, simd::Combine combine)
      : window_(window), x_(call[0]), result_(call.bounded_outlet()), combine_(combine) {
    for (int64_t column = 0; column < window.across.output; ++column) {
      const WindowAxis::Taps taps = window.across.taps_within(column);
      if (segments_.empty() || segments_.back().taps != taps)
        segments_.push_back({column, 0, taps});
      ++segments_.back().count;
    }
  }

  /// A sum needs `weights`. A mean divides by the size of the kernel if it `counts_pads`.
  void run(const float* weights, bool counts_pads) const {
    constexpr int64_t kBandElements = 1 << 14;
    const int64_t rows = window_.down.output;
    const int64_t length = window_.across.output * window_.channels;
    const int64_t lowest = is_wide() ? 1 : 4;  // Each band widens all the rows that it reads.
    const int64_t usual = std::max(kBandElements / length, lowest);
    const int64_t height = simd::band_height(rows, usual, lowest, 1);
    const int64_t bands = simd::ceil_div(rows, height);
    const int64_t cost = height * length * (window_.down.kernel * window_.across.kernel + 8) / 4;
    parallel_for(window_.batch * bands, cost, [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        const int64_t top = task % bands * height;
        run_band(task / bands, top, std::min(top + height, rows), weights, counts_pads);
      }
    });
  }

 private:
  /// Neighbouring columns of the result that have the same taps.
  struct Segment {
    int64_t first;
    int64_t count;
    WindowAxis::Taps taps;
  };

  bool is_wide() const { return x_.codes().dtype() == DType::kFloat32; }

  /// Those of each segment in turn.
  void list_taps(WindowAxis::Taps rows, std::vector<simd::Tap>& taps) const {
    const WindowAxis& across = window_.across;
    taps.clear();
    for (const Segment& segment : segments_) {
      for (int64_t i = rows.first; i < rows.last; ++i) {
        for (int64_t j = segment.taps.first; j < segment.taps.last; ++j) {
          const int64_t pixel = i * window_.down.dilation * across.input + j * across.dilation;
          taps.push_back(
              {pixel * window_.channels, (1 + i * across.kernel + j) * window_.channels});
        }
      }
    }
  }

  void run_band(int64_t image, int64_t top, int64_t bottom, const float* weights,
                bool counts_pads) const {
    const WindowAxis& down = window_.down;
    const WindowAxis& across = window_.across;
    const int64_t channels = window_.channels;
    const int64_t pitch = across.input * channels;
    const int64_t length = across.output * channels;
    const int64_t first_row = std::clamp<int64_t>(down.start(top), 0, down.input);
    const int64_t last_row =
        std::clamp(down.start(bottom - 1) + down.extent(), first_row, down.input);
    const int64_t count = (last_row - first_row) * pitch;
    float* scratch = simd::thread_scratch(length + (is_wide() ? 0 : count));
    const float* in = x_.read((image * down.input + first_row) * pitch, count, scratch + length);
    thread_local std::vector<simd::Tap> taps;
    std::optional<WindowAxis::Taps> listed;
    for (int64_t row = top; row < bottom; ++row) {
      const WindowAxis::Taps rows = down.taps_within(row);
      if (listed != rows) list_taps(listed.emplace(rows), taps);
      const int64_t start = (image * down.output + row) * length;
      float* out = result_.outlet.buffer(start, scratch);
      const simd::Tap* own = taps.data();
      for (const Segment& segment : segments_) {
        const int64_t met = (rows.last - rows.first) * (segment.taps.last - segment.taps.first);
        simd::combine_windows({
            .combine = combine_,
            .in = in,
            .origin =
                (down.start(row) - first_row) * pitch + across.start(segment.first) * channels,
            .step = across.stride * channels,
            .taps = std::span(own, met),
            .pixels = segment.count,
            .channels = channels,
            .weights = weights,
            .divisor = static_cast<float>(counts_pads ? down.kernel * across.kernel : met),
            .bounds = result_.bounds,
            .out = out + segment.first * channels,
        });
        own += met;
      }
      result_.outlet.put(start, length, out);
    }
  }

  const PixelWindow& window_;
  const simd::Floats& x_;
  simd::BoundedOutlet result_;
  simd::Combine combine_;
  std::vector<Segment> segments_;
};

/// Each output pixel is a row of a product, which is read from the padded input in runs.
void convolve_by_patches(const PackedLayer& layer, const PixelWindow& window, const float* weights,
                         const FastCall& call) {
  const WindowAxis& down = window.down;
  const WindowAxis& across = window.across;
  const int64_t channels = window.channels;
  const int64_t groups = layer.conv.groups;
  const simd::Floats pixels(padded_pixels(call[0], window));
  const int64_t height = pixels.dim(1);
  const int64_t pitch = pixels.dim(2) * channels;
  const int64_t taps_in_run = groups == 1 && across.dilation == 1 ? across.kernel : 1;
  Ints runs;
  for (int64_t i = 0; i < down.kernel; ++i) {
    for (int64_t j = 0; j < across.kernel; j += taps_in_run)
      runs.push_back(i * down.dilation * pitch + j * across.dilation * channels);
  }
  const auto locate = [&](int64_t top, std::span<int64_t> starts) {
    int64_t column = top % across.output;
    for (int64_t i = 0, row = top / across.output; i < std::ssize(starts); ++row, column = 0) {
      const int64_t first = (row / down.output * height + row % down.output * down.stride) * pitch;
      for (; column < across.output && i < std::ssize(starts); ++column)
        starts[i++] = first + column * across.stride * channels;
    }
  };
  simd::multiply({call.result.size() / layer.filters, layer.filters / groups, groups, weights,
                  pixels, taps_in_run * layer.channels, runs, locate},
                 call.bounded_outlet());
}

}  // namespace

bool fast_packed_layer(const Op& op, const FastCall& call) {
  const PackedLayer& layer = *op.as<PackedLayer>();
  const bool is_wide = call[1].codes().dtype() == DType::kFloat32;
  const Tensor copy = is_wide ? Tensor() : widened(call[1]);
  const Tensor& packed = is_wide ? call[1].codes() : copy;
  if (layer.kernel.empty()) {
    simd::multiply({call.result.size() / layer.filters, layer.filters, 1, packed.data<float>(),
                    call[0], layer.channels, simd::kOneRun},
                   call.bounded_outlet());
    return true;
  }
  const Conv& conv = layer.conv;
  const PixelWindow window(call[0].shape(), call.shape(), layer.kernel, conv.strides,
                           conv.dilations, conv.pads);
  if (layer.method == PackedLayer::Method::kDepthwise) {
    ChannelwiseWindows(window, call, simd::Combine::kWeightedSum).run(packed.data<float>(), false);
  } else if (layer.method == PackedLayer::Method::kWinograd) {
    convolve_by_winograd(window, call[0], packed, layer.filters, call.bounded_outlet());
  } else {
    convolve_by_patches(layer, window, packed.data<float>(), call);
  }
  return true;
}

bool fast_channels_last_pool(const Op& op, const FastCall& call) {
  const Pool& pool = op.as<ChannelsLastPool>()->pool;
  const PixelWindow window(call[0].shape(), call.shape(), pool.kernel, pool.strides, pool.dilations,
                           pool.pads);
  const auto combine =
      pool.kind == Pool::Kind::kMax ? simd::Combine::kLargest : simd::Combine::kMean;
  ChannelwiseWindows(window, call, combine).run(nullptr, pool.count_pads);
  return true;
}

}  // namespace pippin
