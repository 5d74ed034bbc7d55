#pragma once

#include <cstdint>

namespace pippin {

/// A row-major matrix whose rows are `stride` apart.
template <class T>
struct Matrix {
  T* data;
  int64_t stride;
  bool transposed = false;
};

struct GemmSize {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// c += a * b. Floats use vector instructions, unless `portable`.
/// T is float, double or uint64_t.
template <class T>
void gemm(GemmSize size, Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool portable);

}  // namespace pippin
