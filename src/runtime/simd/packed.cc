#include "runtime/simd/packed.h"

#include <algorithm>
#include <cstring>

#include "base/parallel.h"

namespace pippin::simd {
namespace {

/// Cuts a product into tasks: bands of rows, which stay in cache while the weights stream past.
/// Where those are too few for the threads, each is cut into strips of columns.
class BandedProduct {
 public:
  BandedProduct(const PackedProduct& p, const BoundedOutlet& result)
      : p_(p),
        result_(result),
        depth_(std::ssize(p.runs) * p.run_length),
        columns_(p.groups * p.filters),
        width_(columns_) {
    constexpr int64_t kBandElements = 4096;
    constexpr int64_t kNarrowestStrip = 4 * kPanelWidth;
    constexpr int64_t kCachedWeights = 1 << 16;
    const int64_t weights = depth_ * columns_;
    const int64_t lowest = weights <= 2 * kBandElements ? 2 * kTileHeight : 64;
    const int64_t usual =
        std::clamp(kBandElements / std::max(columns_, depth_), lowest, kTallestBand);
    // Threads share out larger weights rather than each read them all.
    height_ = band_height(p.rows, usual, weights <= kCachedWeights ? 2 * kTileHeight : usual,
                          kTileHeight);
    bands_ = ceil_div(p.rows, height_);
    if (p.groups == 1 && columns_ > kNarrowestStrip && cost() * bands_ > kCostOfSharing) {
      const int64_t threads = free_threads();
      if (threads > 1) width_ = share_of(columns_, ceil_div(2 * threads, bands_), kNarrowestStrip);
    }
  }

  void run() const {
    const int64_t strips = ceil_div(columns_, width_);
    parallel_for(bands_ * strips, cost(), [this](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task)
        multiply_band(task % bands_ * height_, task / bands_ * width_);
    });
  }

 private:
  static constexpr int64_t kTallestBand = 32 * kTileHeight;
  static constexpr int64_t kCostOfSharing = 1 << 16;

  /// Of a task. Reading the weights costs as much as a few rows do.
  int64_t cost() const { return (std::min(height_, p_.rows) + 4) * width_ * (depth_ + 8) / 4; }

  void multiply_band(int64_t top, int64_t left) const {
    const int64_t height = std::min(height_, p_.rows - top);
    const int64_t width = std::min(width_, columns_ - left);
    const int64_t length = p_.groups * depth_;
    float* scratch = thread_scratch(height * (columns_ + (p_.locate ? 0 : length)));
    std::array<int64_t, kTallestBand> storage;
    const std::span starts(storage.data(), height);
    const float* a = p_.a.codes().data<float>();
    if (p_.locate) {
      p_.locate(top, starts);
    } else {
      a = p_.a.read(top * length, height * length, scratch + height * columns_);
      for (int64_t i = 0; i < height; ++i) starts[i] = i * length;
    }
    float* out = result_.outlet.buffer(top * columns_, scratch) + left;
    const int64_t panel = (1 + depth_) * kPanelWidth;
    for (int64_t group = 0; group < p_.groups; ++group) {
      const int64_t first_panel = group * ceil_div(p_.filters, kPanelWidth) + left / kPanelWidth;
      multiply(PackedTiles{{a + group * p_.run_length, starts, p_.runs, p_.run_length},
                           p_.weights + first_panel * panel,
                           std::min(width, p_.filters),
                           result_.bounds,
                           out + group * p_.filters,
                           columns_});
    }
    if (width == columns_) return result_.outlet.put(top * columns_, height * columns_, out);
    for (int64_t i = 0; i < height; ++i)
      result_.outlet.put((top + i) * columns_ + left, width, out + i * columns_);
  }

  const PackedProduct& p_;
  const BoundedOutlet& result_;
  int64_t depth_;
  int64_t columns_;
  int64_t width_;       ///< Of a strip.
  int64_t height_ = 0;  ///< Of a band.
  int64_t bands_ = 0;
};

/// The rows of `width` filters from `left` on. The lanes beyond those repeat the last.
void pack_panel(const Floats& weights, int64_t left, int64_t width, float* rows) {
  const int64_t depth = weights.size() / weights.dim(0);
  const int64_t channels = weights.dim(1);
  const int64_t taps = depth / channels;
  const int64_t step = std::max<int64_t>(256 / taps, 1);  // So many channels stay in cache.
  const int64_t pitch = step * taps + kSlack;
  float* widened = thread_scratch((4 + kPanelWidth) * pitch);
  for (int64_t first = 0; first < channels; first += step) {
    const int64_t count = std::min(step, channels - first);
    float* turned = taps == 1 ? rows + first * kPanelWidth : widened + 4 * pitch;
    for (int64_t lane = 0; lane < kPanelWidth; lane += 4) {
      std::array<const float*, 4> lines{};
      for (int64_t i = 0; i < 4; ++i) {
        const int64_t filter = left + std::min(lane + i, width - 1);
        lines[i] = weights.read(filter * depth + first * taps, count * taps, widened + i * pitch);
      }
      interleave(lines, count * taps, turned + lane, kPanelWidth);
    }
    for (int64_t tap = 0; tap < taps && taps > 1; ++tap) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(rows + (tap * channels + first + i) * kPanelWidth,
                    turned + (i * taps + tap) * kPanelWidth, kPanelWidth * sizeof(float));
      }
    }
  }
}

}  // namespace

Shape packed_shape(int64_t filters, int64_t depth) {
  return {ceil_div(filters, kPanelWidth), 1 + depth, kPanelWidth};
}

void pack_filters(const Floats& weights, const float* bias, float* out) {
  const int64_t filters = weights.dim(0);
  const int64_t depth = weights.size() / filters;
  parallel_for(
      ceil_div(filters, kPanelWidth), depth * kPanelWidth, [&](int64_t begin, int64_t end) {
        for (int64_t left = begin * kPanelWidth; left < end * kPanelWidth; left += kPanelWidth) {
          const int64_t width = std::min(kPanelWidth, filters - left);
          float* panel = out + left * (1 + depth);
          std::fill_n(panel, kPanelWidth, 0);
          if (bias != nullptr) std::copy_n(bias + left, width, panel);
          pack_panel(weights, left, width, panel + kPanelWidth);
        }
      });
}

void pack_columns(const Floats& weights, float* out) {
  constexpr int64_t kStrip = 16 * kPanelWidth;
  const int64_t depth = weights.dim(0);
  const int64_t filters = weights.dim(1);
  const int64_t pitch = (1 + depth) * kPanelWidth;
  parallel_for(ceil_div(filters, kStrip), depth * kStrip, [&](int64_t first, int64_t last) {
    std::array<float, kStrip + kSlack> line;
    for (int64_t left = first * kStrip; left < last * kStrip; left += kStrip) {
      const int64_t width = std::min(kStrip, filters - left);
      float* panels = out + left * (1 + depth);
      line.fill(0);
      deal_row(line.data(), width, panels, pitch);
      for (int64_t k = 0; k < depth; ++k) {
        deal_row(weights.read(k * filters + left, width, line.data()), width,
                 panels + (1 + k) * kPanelWidth, pitch);
      }
    }
  });
}

void multiply(const PackedProduct& product, const BoundedOutlet& result) {
  BandedProduct(product, result).run();
}

int64_t band_height(int64_t rows, int64_t usual, int64_t lowest, int64_t unit) {
  const int64_t threads = free_threads();
  const int64_t even = ceil_div(ceil_div(rows, usual), threads) * threads;
  return share_of(rows, std::max(ceil_div(rows, usual), std::min(even, rows / lowest)), unit);
}

float* thread_scratch(int64_t count) {
  constexpr size_t kCacheLine = 64;
  thread_local std::vector<float> scratch;
  const size_t needed = count + kSlack + kCacheLine / sizeof(float);
  if (scratch.size() < needed) scratch.assign(needed, 0);
  void* start = scratch.data();
  size_t bytes = scratch.size() * sizeof(float);
  return static_cast<float*>(std::align(kCacheLine, sizeof(float), start, bytes));
}

}  // namespace pippin::simd
