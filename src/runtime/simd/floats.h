#pragma once

#include <limits>
#include <optional>

#include "base/tensor.h"

namespace pippin::simd {

/// A vector loop may write so many floats past the end of its scratch space.
inline constexpr int64_t kSlack = 16;
/// The same for a loop that reads bytes.
inline constexpr int64_t kSlackBytes = 32;

/// What numbers are clipped to. NaN stays NaN.
struct Bounds {
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
};

/// Which scale each element of quantised weights has. In order, they are [any, block, inner], and
/// the scales [any, 1, inner].
struct Blocks {
  int64_t block = 1;
  int64_t inner = 1;

  /// Nothing if the scales follow no such pattern.
  static std::optional<Blocks> of(const Shape& data, const Shape& scales);
};

/// How levels become numbers: (level - shift - zero) * scale. The lists have slack.
struct Scaling {
  Blocks blocks;
  const float* scales;
  const float* zeros;  ///< May be null.
  float shift;
  bool are_signed;
};

/// Numbers that stay as they are stored, and are read as fp32 a piece at a time.
class Floats {
 public:
  Floats() = default;
  explicit Floats(Tensor numbers);
  /// (levels - zeros) * scales, rounded to the scales' type, which is fp32 or fp16. The levels have
  /// at most 8 bits, and `Blocks::of` knows their pattern. The zeros are integers, or absent.
  static Floats of_levels(const Tensor& levels, const Tensor& scales, const Tensor& zeros);
  /// table[indices], for indices that are bytes. A matrix has a table for each equal run of them.
  static Floats of_palette(const Tensor& indices, const Tensor& table);

  /// The same numbers, with two levels or indices to a byte where they fit.
  Floats compacted() const;
  Floats reshaped(Shape shape) const;

  explicit operator bool() const { return static_cast<bool>(codes_); }
  const Shape& shape() const { return are_nibbles_ ? shape_ : codes_.shape(); }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t size() const { return are_nibbles_ ? element_count(shape_) : codes_.size(); }
  /// A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }
  /// What is stored.
  const Tensor& codes() const { return codes_; }
  /// Where an element is stored, so that it can be fetched ahead of time.
  const std::byte* address(int64_t index) const;

  /// `count` elements from `first` on: where they lie, or else in `scratch`, which has slack.
  const float* read(int64_t first, int64_t count, float* scratch) const;
  /// Always into `out`, which has slack.
  void copy(int64_t first, int64_t count, float* out) const;

  /// Whether they can be read as fp16, which saves widening them in memory.
  bool are_halves() const { return are_halves_; }
  static constexpr int64_t kLongestHalves = 1024;
  /// As `read`, for at most `kLongestHalves`. The slack is `kSlackBytes` elements.
  const uint16_t* halves(int64_t first, int64_t count, uint16_t* scratch) const;

 private:
  enum class Form : uint8_t { kPlain, kLevels, kPalette };

  /// The codes, one to a byte and with slack: where they lie, or else in `scratch`.
  const uint8_t* bytes(int64_t first, int64_t count, uint8_t* scratch) const;
  Scaling scaling() const;
  /// A piece of bytes, levels or indices that do not stand for halves.
  void decode(int64_t first, int64_t count, float* out) const;

  Form form_ = Form::kPlain;
  Shape shape_;  ///< Only of nibbles. Other codes have the shape of the numbers.
  Tensor codes_;
  int64_t width_ = 0;  ///< Of a code, in bytes, unless they are nibbles.
  bool are_halves_ = false;
  bool are_nibbles_ = false;  ///< The earlier of two is the low one.
  bool are_signed_ = false;
  Blocks blocks_;
  float code_of_zero_ = 0;  ///< What a level of 0 is read as.
  Tensor factors_;          ///< The scales, or the palettes.
  Tensor zeros_;
  Tensor planes_;  ///< For short palettes of fp16: 16 low bytes and then 16 high ones for each.
};

}  // namespace pippin::simd
