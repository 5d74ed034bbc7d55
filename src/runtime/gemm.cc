#include "runtime/gemm.h"

#include <algorithm>
#include <type_traits>

#include "base/parallel.h"
#include "runtime/sgemm.h"

namespace pippin {
namespace {

/// Deals the result to the cores in tiles. Each tile packs its own columns of b, so the rows are
/// divided only where the columns give too few tiles.
void tuned_gemm(const Product<float>& p) {
  constexpr int64_t kWidest = 256;
  constexpr int64_t kFewestRows = 96;
  constexpr int64_t kEnoughTiles = 8;
  const auto ceil_div = [](int64_t x, int64_t y) { return (x + y - 1) / y; };
  const int64_t strips = p.columns <= kWidest ? 1 : ceil_div(p.columns, 2 * kWidest) * 2;
  const int64_t width = ceil_div(p.columns, strips * 16) * 16;
  const int64_t across = ceil_div(p.columns, width);
  const int64_t bands =
      std::clamp<int64_t>(p.rows / kFewestRows, 1, ceil_div(kEnoughTiles, across));
  const int64_t height = ceil_div(p.rows, bands * 6) * 6;
  const int64_t cost = std::min(height, p.rows + 8) * width * p.depth / 32;
  parallel_for(across * ceil_div(p.rows, height), cost, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) {
      const int64_t i = tile / across * height;
      const int64_t j = tile % across * width;
      simd::sgemm(p.block(i, j, std::min(height, p.rows - i), std::min(width, p.columns - j)));
    }
  });
}

template <class T>
void plain_gemm(const Product<T>& p) {
  parallel_for(p.rows, p.columns * p.depth, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      T* out = &p.c.at(i, 0);
      for (int64_t j = 0; j < p.columns; ++j) out[j] = p.bias.at(i, j);
      for (int64_t k = 0; k < p.depth; ++k) {
        const T factor = p.a.at(i, k);
        const Matrix<const T> row = p.b.from(k, 0);
        for (int64_t j = 0; j < p.columns; ++j) out[j] += factor * row.at(0, j);
      }
    }
  });
}

}  // namespace

template <class T>
void gemm(const Product<T>& product, bool portable) {
  if (product.rows == 0 || product.columns == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    if (!portable && product.depth > 0) return tuned_gemm(product);
  }
  plain_gemm(product);
}

template void gemm(const Product<float>&, bool);
template void gemm(const Product<double>&, bool);
template void gemm(const Product<uint64_t>&, bool);

}  // namespace pippin
