// A block of b is packed into panels a few vectors wide, which stay in the second-level cache. Each
// meets six rows of a, read in place, and their sums stay in registers.
#include "runtime/sgemm.h"

#include <algorithm>
#include <array>

// clang-format off
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)  // Their vectors fit in no array.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/sgemm.cc"
#include <hwy/foreach_target.h>
#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Tag>;

constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Tag()));
constexpr int64_t kVectors = kLanes == 16 ? 4 : 2;  // AVX-512 has twice the registers.
constexpr int64_t kPanel = kVectors * kLanes;
constexpr int64_t kRows = 6;
constexpr int64_t kDepth = 128 * kVectors;
constexpr int64_t kColumns = 256;

using View = Matrix<const float>;

/// Panel after panel, each row after row. The last is filled up with zeros.
void pack(View b, int64_t depth, int64_t columns, float* panels) {
  constexpr int64_t kBand = 8;  // The panels share cache sets, so each gets several rows at once.
  const int64_t whole = b.across == 1 ? columns / kPanel * kPanel : 0;
  for (int64_t top = 0; top < depth; top += kBand) {
    for (int64_t j = 0; j < whole; j += kPanel) {
      for (int64_t k = top; k < std::min(top + kBand, depth); ++k) {
        float* out = panels + j * depth + k * kPanel;
        for (int64_t i = 0; i < kPanel; i += kLanes)
          hn::Store(hn::LoadU(Tag(), &b.at(k, j + i)), Tag(), out + i);
      }
    }
  }
  for (int64_t j = whole; j < columns; j += kPanel) {
    const int64_t width = std::min(kPanel, columns - j);
    if (width < kPanel) std::fill_n(panels + j * depth, depth * kPanel, 0.F);
    if (b.across == 1) {
      for (int64_t k = 0; k < depth; ++k)
        std::copy_n(&b.at(k, j), width, panels + j * depth + k * kPanel);
      continue;
    }
    for (int64_t i = 0; i < width; ++i) {
      for (int64_t k = 0; k < depth; ++k) panels[j * depth + k * kPanel + i] = b.at(k, j + i);
    }
  }
}

/// out = sum + bias, for up to `count` elements.
HWY_INLINE void finish(Vector sum, View bias, float* out, int64_t count) {
  if (count >= kLanes) {
    const Vector start =
        bias.across == 0 ? hn::Set(Tag(), *bias.data) : hn::LoadU(Tag(), bias.data);
    return hn::StoreU(hn::Add(start, sum), Tag(), out);
  }
  std::array<float, kLanes> lanes{};
  hn::StoreU(sum, Tag(), lanes.data());
  for (int64_t i = 0; i < count; ++i) out[i] = bias.at(0, i) + lanes[i];
}

/// The tile of c that starts at this element: `kWidth` vectors wide, or as few as reach the edge.
template <int64_t kHeight, int64_t kWidth>
HWY_NOINLINE void multiply_tile(const Product<float>& p, const float* panel, int64_t top,
                                int64_t left) {
  const int64_t width = p.columns - left;
  if constexpr (kWidth > 1) {
    if (width <= (kWidth - 1) * kLanes)
      return multiply_tile<kHeight, kWidth - 1>(p, panel, top, left);
  }
  const Matrix<float> c = p.c.from(top, left);
  Vector sums[kHeight][kWidth];
  for (int64_t i = 0; i < kHeight; ++i) {
    for (int64_t v = 0; v < kWidth; ++v) {
      sums[i][v] = hn::Zero(Tag());
      __builtin_prefetch(&c.at(i, v * kLanes), 1);  // It may be in another core's cache.
    }
  }
  const View a = p.a.from(top, 0);
  const float* column = a.data;
#pragma GCC unroll 4
  for (const float* end = panel + p.depth * kPanel; panel != end;
       panel += kPanel, column += a.across) {
#pragma GCC unroll 6
    for (int64_t i = 0; i < kHeight; ++i) {
      const Vector factor = hn::Set(Tag(), column[i * a.down]);
      for (int64_t v = 0; v < kWidth; ++v)
        sums[i][v] = hn::MulAdd(factor, hn::Load(Tag(), panel + v * kLanes), sums[i][v]);
    }
  }
  const View bias = p.bias.from(top, left);
#pragma GCC unroll 6
  for (int64_t i = 0; i < kHeight; ++i) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < kWidth * kLanes; j += kLanes)
      finish(sums[i][j / kLanes], bias.from(i, j), &c.at(i, j), width - j);
  }
}

/// Takes `kHeight` rows at a time from `top` on, and those that are left over in lower tiles.
template <int64_t kHeight>
void multiply_rows(const Product<float>& p, const float* panels, int64_t top) {
  for (; top + kHeight <= p.rows; top += kHeight) {
    for (int64_t j = 0; j < p.columns; j += kPanel)
      multiply_tile<kHeight, kVectors>(p, panels + j * p.depth, top, j);
  }
  if constexpr (kHeight > 1) {
    constexpr int64_t kLower = kHeight > 2 ? kHeight - 2 : 1;
    if (top < p.rows) multiply_rows<kLower>(p, panels, top);
  }
}

float dot(const float* x, const float* y, int64_t count) {
  Vector even = hn::Zero(Tag());
  Vector odd = even;
  int64_t k = 0;
  for (; k + 2 * kLanes <= count; k += 2 * kLanes) {
    even = hn::MulAdd(hn::LoadU(Tag(), x + k), hn::LoadU(Tag(), y + k), even);
    odd = hn::MulAdd(hn::LoadU(Tag(), x + k + kLanes), hn::LoadU(Tag(), y + k + kLanes), odd);
  }
  float sum = hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(even, odd)));
  for (; k < count; ++k) sum += x[k] * y[k];
  return sum;
}

void sgemm(const Product<float>& p) {
  // Packing does not pay where there are few rows, or hardly any columns.
  if (p.a.across == 1 && p.b.down == 1 && (p.rows < kRows || p.columns == 1)) {
    for (int64_t j = 0; j < p.columns; ++j) {
      for (int64_t i = 0; i < p.rows; ++i)
        p.c.at(i, j) = p.bias.at(i, j) + dot(&p.a.at(i, 0), &p.b.at(0, j), p.depth);
    }
    return;
  }
  thread_local const auto panels = hwy::AllocateAligned<float>(kDepth * kColumns);
  for (int64_t j = 0; j < p.columns; j += kColumns) {
    Product<float> block = p.block(0, j, p.rows, std::min(kColumns, p.columns - j));
    for (int64_t k = 0; k < p.depth; k += kDepth) {
      block.depth = std::min(kDepth, p.depth - k);
      block.a = p.a.from(0, k);
      pack(p.b.from(k, j), block.depth, block.columns, panels.get());
      multiply_rows<kRows>(block, panels.get(), 0);
      block.bias = {block.c.data, block.c.down};  // The sums so far.
    }
  }
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(sgemm);

void sgemm(const Product<float>& product) { HWY_DYNAMIC_DISPATCH(sgemm)(product); }

}  // namespace pippin::simd
#endif
