#include "runtime/simd/tiles.h"

#include <cstring>

// clang-format off
#include "runtime/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/tiles.cc"
#include <hwy/foreach_target.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

/// As many as leave registers for the operands.
constexpr int64_t kVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <int64_t kHeight, int64_t kWidth>
using Sums = Vector[kHeight][kWidth];

/// Where vector `v` of a tile's row lies, in panels that are `pitch` apart.
HWY_INLINE int64_t vector_offset(int64_t v, int64_t pitch) {
  return v * kLanes / kPanelWidth * pitch + v * kLanes % kPanelWidth;
}

template <int64_t kHeight, int64_t kWidth>
HWY_INLINE void add_products(const std::array<const float*, kTileHeight>& a, const float* b,
                             int64_t pitch, int64_t k, Sums<kHeight, kWidth>& sums) {
  Vector row[kWidth];
#pragma GCC unroll 8
  for (int64_t v = 0; v < kWidth; ++v) row[v] = load(b + k * kPanelWidth + vector_offset(v, pitch));
#pragma GCC unroll 6
  for (int64_t i = 0; i < kHeight; ++i) {
    const Vector factor = all(a[i][k]);
#pragma GCC unroll 8
    for (int64_t v = 0; v < kWidth; ++v) sums[i][v] = hn::MulAdd(factor, row[v], sums[i][v]);
  }
}

/// The tile that starts at column `left`: `kWidth` vectors wide, or as few as reach the edge.
template <int64_t kHeight, int64_t kWidth>
HWY_NOINLINE void multiply_tile(const TileRow& p, int64_t left) {
  if constexpr (kWidth > 1) {
    if (p.b.width - left <= (kWidth - 1) * kLanes)
      return multiply_tile<kHeight, kWidth - 1>(p, left);
  }
  const std::array<const float*, kTileHeight> a = p.a;
  const int64_t depth = p.b.depth;
  const int64_t pitch = p.b.pitch();
  const float* b = p.b.data + left / kPanelWidth * pitch + left % kPanelWidth;
  const std::byte* wanted = p.ahead[left / std::max(kVectors * kLanes, kPanelWidth)];
  const auto* ahead = wanted != nullptr ? reinterpret_cast<const float*>(wanted) : a[0];
  Sums<kHeight, kWidth> sums;
#pragma GCC unroll 24
  for (int64_t i = 0; i < kHeight * kWidth; ++i) sums[i / kWidth][i % kWidth] = all(0);
  int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    __builtin_prefetch(ahead + k, 0, 2);
#pragma GCC unroll 4
    for (int64_t step = 0; step < 4; ++step)
      add_products<kHeight, kWidth>(a, b, pitch, k + step, sums);
  }
  for (; k < depth; ++k) add_products<kHeight, kWidth>(a, b, pitch, k, sums);
  float* corner = p.sums + left;
  const int64_t down = p.b.count() * kPanelWidth;
  const bool adds = p.adds;
#pragma GCC unroll 24
  for (int64_t i = 0; i < kHeight * kWidth; ++i) {
    float* out = corner + i / kWidth * down + i % kWidth * kLanes;
    const Vector sum = sums[i / kWidth][i % kWidth];
    store(adds ? hn::Add(load(out), sum) : sum, out);
  }
}

void multiply_tiles(const TileRow& p) {
  const auto tile = p.height > 4   ? multiply_tile<6, kVectors>
                    : p.height > 2 ? multiply_tile<4, kVectors>
                                   : multiply_tile<2, kVectors>;
  for (int64_t left = 0; left < p.b.width; left += kVectors * kLanes) tile(p, left);
}

HWY_INLINE void store_first(Vector value, int64_t count, float* out) {
  if (count >= kLanes) return store(value, out);
  std::array<float, kLanes> lanes;
  store(value, lanes.data());
  const float* in = lanes.data();
#pragma GCC unroll 4
  for (int64_t part = kLanes / 2; part > 0; part /= 2) {
    if ((count & part) == 0) continue;
    std::memcpy(out, in, part * sizeof(float));
    in += part;
    out += part;
  }
}

/// The rows from `top` up to `bottom`, in tiles that start at column `left`. A tile that is too
/// tall does its last row several times.
template <int64_t kHeight, int64_t kWidth>
HWY_NOINLINE void multiply_strip(const PackedTiles& p, int64_t top, int64_t bottom, int64_t left) {
  if constexpr (kWidth > 1 && kWidth <= kVectors) {
    if (p.width - left <= (kWidth - 1) * kLanes)
      return multiply_strip<kHeight, kWidth - 1>(p, top, bottom, left);
  }
  const int64_t length = p.a.run_length;
  const int64_t pitch = (1 + std::ssize(p.a.runs) * length) * kPanelWidth;
  const float* biases = p.panels + left / kPanelWidth * pitch + left % kPanelWidth;
  const int64_t last_lanes = p.width - left - (kWidth - 1) * kLanes;
  for (int64_t row = top; row < bottom; row += kHeight) {
    Sums<kHeight, kWidth> sums;
#pragma GCC unroll 24
    for (int64_t i = 0; i < kHeight * kWidth; ++i)
      sums[i / kWidth][i % kWidth] = load(biases + vector_offset(i % kWidth, pitch));
    const float* b = biases + kPanelWidth;
    for (const int64_t run : p.a.runs) {
      std::array<const float*, kTileHeight> a{};
#pragma GCC unroll 6
      for (int64_t i = 0; i < kHeight; ++i)
        a[i] = p.a.data + p.a.starts[std::min(row + i, bottom - 1)] + run;
#pragma GCC unroll 2
      for (int64_t k = 0; k < length; ++k) add_products<kHeight, kWidth>(a, b, pitch, k, sums);
      b += length * kPanelWidth;
    }
    const Vector lowest = all(p.bounds.lowest);
    const Vector highest = all(p.bounds.highest);
    const int64_t down = p.pitch;
    float* out = p.out + row * down + left;
#pragma GCC unroll 6
    for (int64_t i = 0; i < kHeight; ++i) {
      if (row + i >= bottom) break;
#pragma GCC unroll 8
      for (int64_t v = 0; v < kWidth; ++v) {
        store_first(clipped(sums[i][v], lowest, highest), v + 1 < kWidth ? kLanes : last_lanes,
                    out + i * down + v * kLanes);
      }
    }
  }
}

void multiply_packed(const PackedTiles& p) {
  const int64_t rows = std::ssize(p.a.starts);
  int64_t left = 0;
  constexpr int64_t kWide = 8;  // One row alone needs so many sums to keep the processor busy.
  for (; rows == 1 && left + kWide * kLanes <= p.width; left += kWide * kLanes)
    multiply_strip<1, kWide>(p, 0, 1, left);
  const int64_t rest = rows % kTileHeight;
  const int64_t tall = rest > kTileHeight / 2 ? rows : rows - rest;
  for (; left < p.width; left += kVectors * kLanes) {
    if (tall > 0) multiply_strip<kTileHeight, kVectors>(p, 0, tall, left);
    if (tall < rows) multiply_strip<kTileHeight / 2, kVectors>(p, tall, rows, left);
  }
}

void deal_row(const float* row, int64_t width, float* out, int64_t pitch) {
  int64_t j = 0;
  for (; j + kPanelWidth <= width; j += kPanelWidth, out += pitch) {
    for (int64_t i = 0; i < kPanelWidth; i += kLanes) store(load(row + j + i), out + i);
  }
  if (j == width) return;
  for (int64_t i = 0; i < kPanelWidth; i += kLanes) store(all(0), out + i);
  std::copy(row + j, row + width, out);
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(multiply_tiles);
HWY_EXPORT(multiply_packed);
HWY_EXPORT(deal_row);

void deal_row(const float* row, int64_t width, float* out, int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(deal_row)(row, width, out, pitch);
}

void multiply(const TileRow& row) { HWY_DYNAMIC_DISPATCH(multiply_tiles)(row); }

void multiply(const PackedTiles& tiles) { HWY_DYNAMIC_DISPATCH(multiply_packed)(tiles); }

// Interleaving the first two lines with the last two, twice over, transposes a square.
void interleave(const std::array<const float*, 4>& lines, int64_t count, float* out,
                int64_t pitch) {
  using Four = float __attribute__((vector_size(16)));
  const std::array<const float*, 4> in = lines;
  int64_t k = 0;
  for (; k + 4 <= count; k += 4) {
    std::array<Four, 4> square{};
    for (size_t i = 0; i < 4; ++i) std::memcpy(&square[i], in[i] + k, sizeof(Four));
    for (int round = 0; round < 2; ++round) {
      const std::array<Four, 4> old = square;
      for (size_t i = 0; i < 2; ++i) {
        square[2 * i] = __builtin_shufflevector(old[i], old[i + 2], 0, 4, 1, 5);
        square[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 2], 2, 6, 3, 7);
      }
    }
    for (int64_t i = 0; i < 4; ++i) std::memcpy(out + (k + i) * pitch, &square[i], sizeof(Four));
  }
  for (; k < count; ++k) {
    for (int64_t i = 0; i < 4; ++i) out[k * pitch + i] = in[i][k];
  }
}

}  // namespace pippin::simd
#endif
