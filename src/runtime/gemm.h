#pragma once

#include <cstdint>

namespace pippin {

/// A view of a matrix. A step of 0 repeats a row or a column.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t down = 0;
  int64_t across = 1;

  T& at(int64_t row, int64_t column) const { return data[row * down + column * across]; }
  /// The part that starts at this element.
  Matrix from(int64_t row, int64_t column) const { return {&at(row, column), down, across}; }
  Matrix transposed(bool really = true) const {
    return really ? Matrix{data, across, down} : *this;
  }
};

/// c = a * b + bias. The rows of c are dense, and those of the bias dense or constant.
template <class T>
struct Product {
  static constexpr T kZero = 0;

  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;
  Matrix<const T> bias = {&kZero, 0, 0};
};

/// Floats use vector instructions, unless `portable`. T is float, double or uint64_t.
template <class T>
void gemm(const Product<T>& product, bool portable);

}  // namespace pippin
