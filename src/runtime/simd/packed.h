// Products with weights that were packed ahead of time. The other operand is read where it lies.
#pragma once

#include <functional>

#include "runtime/simd/outlet.h"
#include "runtime/simd/tiles.h"

namespace pippin::simd {

/// [panels, 1 + depth, kPanelWidth]. Each panel has the bias of its filters, and then their
/// weights.
Shape packed_shape(int64_t filters, int64_t depth);

/// Packs weights [filters, channels, taps...], so that the depth runs over the taps and within each
/// over the channels. `bias` may be null.
void pack_filters(const Floats& weights, const float* bias, float* out);
/// The same for a matrix [channels, filters], without a bias.
void pack_columns(const Floats& weights, float* out);

/// An outlet whose first stage, a pair of bounds, the kernel applies in its registers.
struct BoundedOutlet {
  Bounds bounds;
  Outlet outlet;
};

/// Each row of the result has the `filters` of each group in turn.
struct PackedProduct {
  int64_t rows;
  int64_t filters;
  int64_t groups;
  const float* weights;  ///< Packed, group after group.
  const Floats& a;
  /// A group's part of a row of a is runs of this length. That of the next group lies just after.
  int64_t run_length;
  std::span<const int64_t> runs;
  /// Tells where the rows from `top` on start in a, which then is fp32. Without it they are dense.
  std::function<void(int64_t top, std::span<int64_t> starts)> locate = {};
};

/// On all cores. The result does not depend on their number.
void multiply(const PackedProduct& product, const BoundedOutlet& result);

/// A multiple of `unit` that cuts `rows` into bands no taller than about `usual`. Each thread gets
/// as many of them, unless they would then be below `lowest`.
int64_t band_height(int64_t rows, int64_t usual, int64_t lowest, int64_t unit);

/// At least `count` floats and slack, which the thread may use until it asks again.
float* thread_scratch(int64_t count);

/// The one run of a row that lies in one piece.
inline constexpr std::array<int64_t, 1> kOneRun{0};

}  // namespace pippin::simd
