#include "runtime/gemm.h"

#include <type_traits>

#include "base/error.h"
#include "base/parallel.h"

#ifdef PIPPIN_HAS_DNNL
#include <dnnl.h>
#else
#include <Eigen/Core>
#endif

namespace pippin {
namespace {

#ifdef PIPPIN_HAS_DNNL

void tuned_gemm(GemmSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', size.rows, size.columns,
                 size.depth, 1, a.data, a.stride, b.data, b.stride, 1, c.data, c.stride);
  refuse_unless(status == dnnl_success, "oneDNN cannot multiply these matrices (status {})",
                static_cast<int>(status));
}

#else

template <class Work>
void with_eigen_view(Matrix<const float> m, int64_t rows, int64_t columns, const Work& work) {
  using ByRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::OuterStride<> stride(m.stride);
  if (m.transposed) {
    work(
        Eigen::Map<const Eigen::MatrixXf, 0, Eigen::OuterStride<> >(m.data, rows, columns, stride));
  } else {
    work(Eigen::Map<const ByRows, 0, Eigen::OuterStride<> >(m.data, rows, columns, stride));
  }
}

void tuned_gemm(GemmSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  using ByRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<ByRows, 0, Eigen::OuterStride<> > result(c.data, size.rows, size.columns,
                                                      Eigen::OuterStride<>(c.stride));
  with_eigen_view(a, size.rows, size.depth, [&](const auto& left) {
    with_eigen_view(b, size.depth, size.columns,
                    [&](const auto& right) { result.noalias() += left * right; });
  });
}

#endif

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
