#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/convert.h"
#include "base/dtype.h"
#include "base/error.h"

namespace pippin {

using Shape = Ints;

/// The product of the sizes. Fails on a negative size or on overflow.
int64_t element_count(const Shape& shape);
/// Row-major strides, in elements.
Ints strides_of(const Shape& shape);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::kFloat32;
  if constexpr (std::is_same_v<T, double>) return DType::kFloat64;
  if constexpr (std::is_same_v<T, bool>) return DType::kBool;
  constexpr bool kSigned = std::is_signed_v<T>;
  if constexpr (sizeof(T) == 1) return kSigned ? DType::kInt8 : DType::kUInt8;
  if constexpr (sizeof(T) == 2) return kSigned ? DType::kInt16 : DType::kUInt16;
  if constexpr (sizeof(T) == 4) return kSigned ? DType::kInt32 : DType::kUInt32;
  return kSigned ? DType::kInt64 : DType::kUInt64;
}

/// A dense row-major array. Copies share their elements, so write only to a tensor you just made.
///
/// A string element is a pointer to an interned string (null for ""), which lets every kernel that
/// moves or compares 8-byte elements work on strings too.
class Tensor {
 public:
  /// The absent tensor, as for an optional input.
  Tensor() = default;
  /// With elements not yet set.
  Tensor(DType dtype, Shape shape);
  /// A view of aligned elements that `data` keeps alive.
  Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> data);

  static Tensor zeros(DType dtype, Shape shape);
  static Tensor scalar(double value, DType dtype = DType::kFloat32);
  /// A copy of `bytes`, whose length must suit the type and shape.
  static Tensor from_bytes(DType dtype, Shape shape, Bytes bytes);
  static Tensor from_strings(Shape shape, const std::vector<std::string>& strings);
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& elements) {
    return from_bytes(dtype_of<T>(), std::move(shape), std::as_bytes(std::span(elements)));
  }
  template <class T>
  static Tensor vector(const std::vector<T>& elements) {
    return of({std::ssize(elements)}, elements);
  }

  explicit operator bool() const { return data_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t dim(int64_t axis) const { return shape_.at(axis); }
  int64_t size() const { return size_; }

  Bytes bytes() const { return {data_.get(), static_cast<size_t>(size_ * byte_size(dtype_))}; }
  std::span<std::byte> mutable_bytes() { return {data_.get(), bytes().size()}; }
  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(data_.get());
  }
  template <class T>
  T* mutable_data() {
    return reinterpret_cast<T*>(data_.get());
  }

  /// These share the elements where they can.
  Tensor reshaped(Shape shape) const;
  Tensor cast(DType dtype) const;

  template <class T>
  std::vector<T> to_vector() const {
    const Tensor converted = cast(dtype_of<T>());
    return {converted.data<T>(), converted.data<T>() + size_};
  }
  Ints to_ints() const { return to_vector<int64_t>(); }
  std::vector<double> to_doubles() const { return to_vector<double>(); }
  std::vector<std::string> to_strings() const;
  /// The only element.
  double item() const;

  /// The same type, shape and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::kFloat32;
  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

using Tensors = std::vector<Tensor>;

}  // namespace pippin
