// The innermost loops of a matrix product. A few rows of a, read where they lie, meet a block of b
// that is packed into panels, and their sums stay in registers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/simd/floats.h"

namespace pippin::simd {

inline constexpr int64_t kPanelWidth = 16;
inline constexpr int64_t kMostPanels = 16;
inline constexpr int64_t kTileHeight = 6;

inline int64_t ceil_div(int64_t x, int64_t y) { return (x + y - 1) / y; }

/// The length, a multiple of `unit`, of the pieces that cut `size` into about `count`.
inline int64_t share_of(int64_t size, int64_t count, int64_t unit) {
  return ceil_div(size, count * unit) * unit;
}

/// Copies `width` floats to one row of panels that are `pitch` apart, and fills the last with
/// zeros.
void deal_row(const float* row, int64_t width, float* out, int64_t pitch);

/// A block of b: panel after panel, each row after row.
struct Panels {
  float* data;
  int64_t depth;
  int64_t width;

  int64_t count() const { return (width + kPanelWidth - 1) / kPanelWidth; }
  /// An odd number of cache lines, so that the panels fall into different sets.
  int64_t pitch() const { return (depth | 1) * kPanelWidth; }
  int64_t size() const { return count() * pitch(); }

  /// Sets row `k` from `width` floats.
  void set_row(int64_t k, const float* row) const {
    deal_row(row, width, data + k * kPanelWidth, pitch());
  }
};

struct TileRow {
  /// All are set, even beyond `height`.
  std::array<const float*, kTileHeight> a;
  int64_t height;
  Panels b;
  /// `kTileHeight` rows, each as wide as the panels.
  float* sums;
  bool adds;  ///< To the sums so far.
  /// From each, as many bytes as a row of a has are fetched into the cache meanwhile.
  std::array<const std::byte*, kMostPanels> ahead = {};
};

void multiply(const TileRow& row);

/// Rows that lie in runs of equal length: run r of row i is at data + starts[i] + runs[r].
struct Patches {
  const float* data;
  std::span<const int64_t> starts;
  std::span<const int64_t> runs;
  int64_t run_length;
};

/// All the rows of a, times `width` columns of packed weights, within bounds.
struct PackedTiles {
  Patches a;
  const float* panels;  ///< Each begins with a row of biases.
  int64_t width;
  Bounds bounds;
  float* out;
  int64_t pitch;  ///< Of the rows of `out`. Nothing is written beyond `width`.
};

void multiply(const PackedTiles& tiles);

/// out[k * pitch + i] = lines[i][k], for each k below `count`.
void interleave(const std::array<const float*, 4>& lines, int64_t count, float* out, int64_t pitch);

}  // namespace pippin::simd
