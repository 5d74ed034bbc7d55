#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "ir/dim.h"

namespace pippin {

/// What is known of a value. Asking for a part that is not known refuses, so no rule can guess.
class Type {
 public:
  enum class Kind : uint8_t { kUnknown, kTensor, kSequence, kMap, kOptional };

  static constexpr int64_t kMaxRank = 32;

  /// Nothing is known.
  Type() = default;
  Type(DType dtype, Dims shape);
  /// A tensor of unknown rank.
  static Type unranked(DType dtype);
  static Type sequence(Type element);
  static Type map(DType key, Type value);
  static Type optional(Type element);

  Kind kind() const { return kind_; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }
  /// A tensor of known rank.
  bool is_ranked() const { return is_tensor() && detail_ != nullptr; }
  /// A tensor whose sizes are all fixed.
  bool is_static() const;

  /// Of a tensor's elements, or of a map's keys.
  DType dtype() const;
  const Dims& shape() const;
  int64_t rank() const { return std::ssize(shape()); }
  /// What a sequence or an optional holds, or a map's values.
  const Type& element() const;

  Type with_dtype(DType dtype) const;
  Type with_shape(Dims shape) const { return {dtype(), std::move(shape)}; }

  bool operator==(const Type& other) const;

 private:
  /// A tensor's shape, or what a container holds. A large graph has few that differ, so types
  /// share them.
  struct Detail;

  Kind kind_ = Kind::kUnknown;
  DType dtype_ = DType::kFloat32;
  std::shared_ptr<const Detail> detail_;
};

using Types = std::vector<Type>;

/// The type of a value that has either type, as after a branch. Sizes that differ become fresh.
Type either(const Type& a, const Type& b);

/// Such as "f32[batch,3]", "f32[*]" for an unknown rank, "sequence<i64[]>" or "unknown".
std::string to_string(const Type& type);

}  // namespace pippin

template <>
struct fmt::formatter<pippin::Type> : pippin::PrintsAsString {};
