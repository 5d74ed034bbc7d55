// A block of b is packed into panels two vectors wide, which stay in the second-level cache. Each
// meets six rows of a, read in place, and their twelve sums stay in registers.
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
constexpr int64_t kPanel = 2 * kLanes;
constexpr int64_t kRows = 6;
constexpr int64_t kDepth = 256;
constexpr int64_t kColumns = 256;

/// A matrix, from one of its elements on.
struct View {
  explicit View(Matrix<const float> m)
      : data(m.data), down(m.transposed ? 1 : m.stride), across(m.transposed ? m.stride : 1) {}
  View from(int64_t row, int64_t column) const {
    View moved = *this;
    moved.data += row * down + column * across;
    return moved;
  }

  const float* data;
  int64_t down;
  int64_t across;
};

/// Panel after panel, each row after row. The last is filled up with zeros.
void pack(View b, int64_t depth, int64_t columns, float* panels) {
  const int64_t whole = b.across == 1 ? columns / kPanel * kPanel : 0;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < whole; j += kPanel) {
      const float* in = b.from(k, j).data;
      hn::Store(hn::LoadU(Tag(), in), Tag(), panels + j * depth + k * kPanel);
      hn::Store(hn::LoadU(Tag(), in + kLanes), Tag(), panels + j * depth + k * kPanel + kLanes);
    }
  }
  for (int64_t j = whole; j < columns; j += kPanel) {
    const int64_t width = std::min(kPanel, columns - j);
    if (width < kPanel) std::fill_n(panels + j * depth, depth * kPanel, 0.F);
    for (int64_t i = 0; i < width; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        panels[j * depth + k * kPanel + i] = *b.from(k, j + i).data;
    }
  }
}

HWY_INLINE void add_to(float* out, Vector sum, int64_t count) {
  if (count >= kLanes) return hn::StoreU(hn::Add(hn::LoadU(Tag(), out), sum), Tag(), out);
  std::array<float, kLanes> lanes{};
  hn::StoreU(sum, Tag(), lanes.data());
  for (int64_t i = 0; i < count; ++i) out[i] += lanes[i];
}

template <int64_t kHeight, int64_t kVectors>
HWY_NOINLINE void multiply_tile(View a, const float* panel, int64_t depth, Matrix<float> c,
                                int64_t width) {
  Vector sums[kHeight][kVectors];
  for (auto& row : sums) {
    for (Vector& sum : row) sum = hn::Zero(Tag());
  }
  const float* column = a.data;
  for (const float* end = panel + depth * kPanel; panel != end;
       panel += kPanel, column += a.across) {
    for (int64_t i = 0; i < kHeight; ++i) {
      const Vector factor = hn::Set(Tag(), column[i * a.down]);
      for (int64_t v = 0; v < kVectors; ++v)
        sums[i][v] = hn::MulAdd(factor, hn::Load(Tag(), panel + v * kLanes), sums[i][v]);
    }
  }
#pragma GCC unroll 6
  for (int64_t i = 0; i < kHeight; ++i) {
    add_to(c.data + i * c.stride, sums[i][0], width);
    if constexpr (kVectors > 1) add_to(c.data + i * c.stride + kLanes, sums[i][1], width - kLanes);
  }
}

/// Takes `kHeight` rows at a time, and those that are left over in lower tiles.
template <int64_t kHeight>
void multiply_rows(GemmSize size, View a, const float* panels, Matrix<float> c) {
  int64_t i = 0;
  for (; i + kHeight <= size.rows; i += kHeight) {
    for (int64_t j = 0; j < size.columns; j += kPanel) {
      const auto tile =
          size.columns - j > kLanes ? multiply_tile<kHeight, 2> : multiply_tile<kHeight, 1>;
      tile(a.from(i, 0), panels + j * size.depth, size.depth, {c.data + i * c.stride + j, c.stride},
           size.columns - j);
    }
  }
  if constexpr (kHeight > 1) {
    constexpr int64_t kLower = kHeight > 2 ? kHeight - 2 : 1;
    if (i < size.rows)
      multiply_rows<kLower>({size.rows - i, size.columns, size.depth}, a.from(i, 0), panels,
                            {c.data + i * c.stride, c.stride});
  }
}

float dot(const float* x, const float* y, int64_t count) {
  Vector even = hn::Zero(Tag());
  Vector odd = even;
  int64_t k = 0;
  for (; k + kPanel <= count; k += kPanel) {
    even = hn::MulAdd(hn::LoadU(Tag(), x + k), hn::LoadU(Tag(), y + k), even);
    odd = hn::MulAdd(hn::LoadU(Tag(), x + k + kLanes), hn::LoadU(Tag(), y + k + kLanes), odd);
  }
  float sum = hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(even, odd)));
  for (; k < count; ++k) sum += x[k] * y[k];
  return sum;
}

void sgemm(GemmSize size, Matrix<const float> left, Matrix<const float> right, Matrix<float> c) {
  const View a(left);
  const View b(right);
  // Packing does not pay where there are few rows, or hardly any columns.
  if (a.across == 1 && b.down == 1 && (size.rows < kRows || size.columns == 1)) {
    for (int64_t j = 0; j < size.columns; ++j) {
      for (int64_t i = 0; i < size.rows; ++i)
        c.data[i * c.stride + j] += dot(a.from(i, 0).data, b.from(0, j).data, size.depth);
    }
    return;
  }
  thread_local const auto panels = hwy::AllocateAligned<float>(kDepth * kColumns);
  for (int64_t j = 0; j < size.columns; j += kColumns) {
    for (int64_t k = 0; k < size.depth; k += kDepth) {
      const GemmSize block{size.rows, std::min(kColumns, size.columns - j),
                           std::min(kDepth, size.depth - k)};
      pack(b.from(k, j), block.depth, block.columns, panels.get());
      multiply_rows<kRows>(block, a.from(0, k), panels.get(), {c.data + j, c.stride});
    }
  }
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(sgemm);

void sgemm(GemmSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  HWY_DYNAMIC_DISPATCH(sgemm)(size, a, b, c);
}

}  // namespace pippin::simd
#endif
