#pragma once

#include <functional>
#include <memory>

#include "base/mapped_file.h"
#include "base/tensor.h"

namespace pippin {

/// A tensor that need not be in memory: owned elements, a view of a mapped file, or a recipe.
/// Nothing is cached, so a model's weights pass through memory one at a time.
class Constant {
 public:
  Constant() : Constant(Tensor::scalar(0)) {}
  Constant(const Tensor& tensor);  // NOLINT(google-explicit-constructor)
  /// `bytes` lie in `file`, at any alignment. Their length must suit the type and shape.
  static Constant mapped(DType dtype, Shape shape, FileRef file, Bytes bytes);
  /// `make` is called, on any thread, whenever the elements are needed. `ingredients` are the
  /// constants that it reads.
  static Constant deferred(DType dtype, Shape shape, std::function<Tensor()> make,
                           std::vector<Constant> ingredients = {});
  /// A recipe that widens `packed`, which lie in `file`, to whole elements.
  static Constant unpacked(DType dtype, Shape shape, FileRef file, Bytes packed,
                           std::function<Tensor()> make);
  /// What these take as they are stored, before any cast or recipe. What they share counts once.
  static int64_t stored_bytes(std::vector<Constant> constants);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return element_count(shape_); }
  int64_t byte_count() const { return size() * byte_size(dtype_); }
  /// How many recipes run in a row when it is loaded.
  int depth() const;

  /// These are free until the elements are needed.
  Constant reshaped(Shape shape) const;
  Constant cast(DType dtype) const;
  /// Of a matrix.
  Constant transposed() const;
  /// A cast that refuses, once the elements are needed, a finite value that fp16 cannot hold.
  Constant narrowed(DType dtype) const;

  Tensor load() const;
  /// Hands the bytes to `sink` in order, in pieces of bounded size.
  void stream(const std::function<void(Bytes)>& sink) const;

  /// Of the elements as fp32, read in pieces. NaN if there is one among them.
  float largest_magnitude() const;
  /// 64 bits that tell apart constants of one type and size. The elements are read as they are
  /// stored, so that a pending transpose costs nothing.
  uint64_t fingerprint() const;

  /// Small constants are equal if their bits are; large ones only if they share their source.
  bool operator==(const Constant& other) const;
  size_t hash() const;

 private:
  struct Source;
  Constant(DType dtype, Shape shape, std::shared_ptr<const Source> source);

  void convert(const std::byte* source, std::byte* target, int64_t count) const;

  /// Rows `first` up to `last` of the transpose of `bytes`, which hold the source.
  Tensor transposed_rows(Bytes bytes, int64_t first, int64_t last) const;

  int64_t source_rows_ = 0;  ///< If set, the source is a matrix of so many rows, to be transposed.
  bool checks_range_ = false;
  DType dtype_;  ///< Differs from the source's while a cast is pending.
  Shape shape_;
  std::shared_ptr<const Source> source_;
};

}  // namespace pippin

template <>
struct std::hash<pippin::Constant> {
  size_t operator()(const pippin::Constant& value) const { return value.hash(); }
};
