#include "runtime/gemm.h"

#include <algorithm>
#include <type_traits>

#include "base/parallel.h"
#include "runtime/sgemm.h"

namespace pippin {
namespace {

/// Deals the result to the cores in tiles. Each tile packs its own columns of b, so the rows are
/// divided only where the columns give too few tiles.
void tuned_gemm(GemmSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  constexpr int64_t kWidest = 256;
  constexpr int64_t kFewestRows = 96;
  constexpr int64_t kEnoughTiles = 8;
  const auto ceil_div = [](int64_t x, int64_t y) { return (x + y - 1) / y; };
  const int64_t strips = ceil_div(ceil_div(size.columns, kWidest), 2) * 2;
  const int64_t width =
      size.columns <= kWidest / 2 ? size.columns : ceil_div(size.columns, strips * 32) * 32;
  const int64_t across = ceil_div(size.columns, width);
  const int64_t bands =
      std::clamp<int64_t>(size.rows / kFewestRows, 1, ceil_div(kEnoughTiles, across));
  const int64_t height = ceil_div(size.rows, bands * 6) * 6;
  const int64_t cost = std::min(height, size.rows + 8) * width * size.depth / 32;
  parallel_for(across * ceil_div(size.rows, height), cost, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) {
      const int64_t i = tile / across * height;
      const int64_t j = tile % across * width;
      simd::sgemm({std::min(height, size.rows - i), std::min(width, size.columns - j), size.depth},
                  {a.data + i * (a.transposed ? 1 : a.stride), a.stride, a.transposed},
                  {b.data + j * (b.transposed ? b.stride : 1), b.stride, b.transposed},
                  {c.data + i * c.stride + j, c.stride});
    }
  });
}

template <class T>
void plain_gemm(GemmSize size, Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  parallel_for(size.rows, size.columns * size.depth, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      T* out = c.data + i * c.stride;
      for (int64_t k = 0; k < size.depth; ++k) {
        const T factor = a.data[a.transposed ? k * a.stride + i : i * a.stride + k];
        const T* row = b.data + (b.transposed ? k : k * b.stride);
        const int64_t step = b.transposed ? b.stride : 1;
        for (int64_t j = 0; j < size.columns; ++j) out[j] += factor * row[j * step];
      }
    }
  });
}

}  // namespace

template <class T>
void gemm(GemmSize size, Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool portable) {
  if (size.rows == 0 || size.columns == 0 || size.depth == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    if (!portable) return tuned_gemm(size, a, b, c);
  }
  plain_gemm(size, a, b, c);
}

template void gemm(GemmSize, Matrix<const float>, Matrix<const float>, Matrix<float>, bool);
template void gemm(GemmSize, Matrix<const double>, Matrix<const double>, Matrix<double>, bool);
template void gemm(GemmSize, Matrix<const uint64_t>, Matrix<const uint64_t>, Matrix<uint64_t>,
                   bool);

}  // namespace pippin
