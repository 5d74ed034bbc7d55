#include "runtime/gemm.h"

#include <algorithm>
#include <type_traits>

#include "base/parallel.h"
#include "runtime/simd/product.h"

namespace pippin {
namespace {

class MatrixRows : public simd::Rows {
 public:
  explicit MatrixRows(Matrix<const float> matrix) : matrix_(matrix) {}

  const float* read(int64_t row, int64_t first, int64_t count, float* scratch) const override {
    if (matrix_.across == 1) return &matrix_.at(row, first);
    for (int64_t i = 0; i < count; ++i) scratch[i] = matrix_.at(row, first + i);
    return scratch;
  }

 private:
  Matrix<const float> matrix_;
};

void tuned_gemm(const Product<float>& p) {
  const bool transpose_b = p.b.down == 1;
  const auto put = [&](int64_t row, int64_t first, int64_t count, const float* values) {
    for (int64_t i = 0; i < count; ++i)
      p.c.at(row, first + i) = values[i] + p.bias.at(row, first + i);
  };
  simd::multiply({p.rows, p.columns, p.depth, MatrixRows(p.a),
                  MatrixRows(p.b.transposed(transpose_b)), transpose_b, put});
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
    if (!portable) return tuned_gemm(product);
  }
  plain_gemm(product);
}

template void gemm(const Product<float>&, bool);
template void gemm(const Product<double>&, bool);
template void gemm(const Product<uint64_t>&, bool);

}  // namespace pippin
