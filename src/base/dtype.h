#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/format.h"

namespace pippin {

/// An element type. In a Tensor, types narrower than a byte take one byte an element.
enum class DType : uint8_t {
  kBool,
  kInt2,
  kUInt2,
  kInt4,
  kUInt4,
  kInt8,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
  kFloat4E2M1,
  kFloat8E4M3,
  kFloat8E4M3Uz,
  kFloat8E5M2,
  kFloat8E5M2Uz,
  kBFloat16,
  kFloat16,
  kFloat32,
  kFloat64,
  kString,
};

/// The short name of the text form, such as "f32".
std::string to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

/// Bits that carry the value.
int bit_width(DType dtype);
/// Bytes that one element takes in a Tensor.
int64_t byte_size(DType dtype);
bool is_float(DType dtype);
/// True of signed and unsigned integers, but not of bool.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);
inline bool is_number(DType dtype) { return is_float(dtype) || is_integer(dtype); }
/// The range of finite values.
double lowest_value(DType dtype);
double highest_value(DType dtype);
/// Whether every value of `narrow` is also a value of `wide`.
bool holds_all_of(DType wide, DType narrow);

}  // namespace pippin

template <>
struct fmt::formatter<pippin::DType> : pippin::PrintsAsString {};
