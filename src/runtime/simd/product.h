#pragma once

#include <functional>

#include "runtime/simd/floats.h"

namespace pippin::simd {

/// A matrix that is read a piece of a row at a time, so that it need never exist as fp32.
class Rows {
 public:
  virtual ~Rows() = default;
  /// `count` elements from column `first` on: where they lie, or else in `scratch`, which has
  /// slack.
  virtual const float* read(int64_t row, int64_t first, int64_t count, float* scratch) const = 0;
  /// The same as fp16, like `Floats::halves`. Null if the rows are not to be had so.
  virtual const uint16_t* halves(int64_t /*row*/, int64_t /*first*/, int64_t /*count*/,
                                 uint16_t* /*scratch*/) const {
    return nullptr;
  }
  /// Where that piece is stored. Null if it is not worth fetching ahead of time.
  virtual const std::byte* address(int64_t /*row*/, int64_t /*first*/) const { return nullptr; }
};

/// Rows that follow each other in `numbers`, from element `start` on.
class StoredRows : public Rows {
 public:
  StoredRows(const Floats& numbers, int64_t start, int64_t length)
      : numbers_(numbers), start_(start), length_(length) {}

  const float* read(int64_t row, int64_t first, int64_t count, float* scratch) const override {
    return numbers_.read(start_ + row * length_ + first, count, scratch);
  }
  const uint16_t* halves(int64_t row, int64_t first, int64_t count,
                         uint16_t* scratch) const override {
    if (!numbers_.are_halves()) return nullptr;
    return numbers_.halves(start_ + row * length_ + first, count, scratch);
  }
  const std::byte* address(int64_t row, int64_t first) const override {
    return numbers_.address(start_ + row * length_ + first);
  }

 private:
  const Floats& numbers_;
  int64_t start_;
  int64_t length_;
};

/// a [rows, depth] times b [depth, columns].
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const Rows& a;
  const Rows& b;
  bool transpose_b;  ///< b is [columns, depth].
  /// Takes each piece of a row of the result once, on any thread.
  std::function<void(int64_t row, int64_t first, int64_t count, const float* values)> put;
};

/// On all cores. The result does not depend on their number.
void multiply(const Product& product);

/// `count` products, which `product(i)` carries out. Each takes about `work` multiply-adds.
void for_each_product(int64_t count, int64_t work, const std::function<void(int64_t)>& product);

}  // namespace pippin::simd
