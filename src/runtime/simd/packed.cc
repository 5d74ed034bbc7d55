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
    const int64_t lowest = depth_ * columns_ <= 2 * kBandElements ? 2 * kTileHeight : 64;
    const int64_t usual =
        std::clamp(kBandElements / std::max(columns_, depth_), lowest, kTallestBand);
    height_ = share_of(p.rows, ceil_div(p.rows, usual), kTileHeight);
    bands_ = ceil_div(p.rows, height_);
    if (p.groups == 1 && columns_ > kNarrowestStrip && cost() * bands_ > kCostOfSharing) {
      const int64_t threads = free_threads();
      if (threads > 1) width_ = share_of(columns_, ceil_div(4 * threads, bands_), kNarrowestStrip);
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
  int64_t cost() const { return (std::min(height_, p_.rows) + 4) * width_ * (depth_ + 8) / 16; }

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

}  // namespace

Shape packed_shape(int64_t filters, int64_t depth) {
  return {ceil_div(filters, kPanelWidth), 1 + depth, kPanelWidth};
}

void pack_filters(const float* weights, const float* bias, int64_t filters, int64_t channels,
                  int64_t taps, float* out) {
  const int64_t depth = channels * taps;
  const auto pack_panel = [&](int64_t left, float* panel) {
    // The lanes beyond the last filter repeat it.
    const auto filter = [&](int64_t lane) { return std::min(left + lane, filters - 1); };
    for (int64_t lane = 0; lane < kPanelWidth; ++lane)
      panel[lane] = bias != nullptr ? bias[filter(lane)] : 0;
    float* rows = panel + kPanelWidth;
    const int64_t step = std::max<int64_t>(256 / taps, 1);  // So many channels stay in cache.
    for (int64_t first = 0; first < channels; first += step) {
      const int64_t count = std::min(step, channels - first);
      float* turned =
          taps == 1 ? rows + first * kPanelWidth : thread_scratch(count * taps * kPanelWidth);
      for (int64_t lane = 0; lane < kPanelWidth; lane += 4) {
        std::array<const float*, 4> lines{};
        for (int64_t i = 0; i < 4; ++i)
          lines[i] = weights + filter(lane + i) * depth + first * taps;
        interleave(lines, count * taps, turned + lane, kPanelWidth);
      }
      for (int64_t tap = 0; tap < taps && taps > 1; ++tap) {
        for (int64_t i = 0; i < count; ++i) {
          std::memcpy(rows + (tap * channels + first + i) * kPanelWidth,
                      turned + (i * taps + tap) * kPanelWidth, kPanelWidth * sizeof(float));
        }
      }
    }
  };
  parallel_for(ceil_div(filters, kPanelWidth), depth * kPanelWidth,
               [&](int64_t first, int64_t last) {
                 for (int64_t i = first; i < last; ++i)
                   pack_panel(i * kPanelWidth, out + i * (1 + depth) * kPanelWidth);
               });
}

void multiply(const PackedProduct& product, const BoundedOutlet& result) {
  BandedProduct(product, result).run();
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
