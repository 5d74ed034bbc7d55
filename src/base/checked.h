// Integer arithmetic on numbers that come from files.
#pragma once

#include <cstdint>
#include <limits>

#include "base/error.h"

namespace pippin {

inline constexpr int64_t kMaxInt = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kMinInt = std::numeric_limits<int64_t>::min();

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "size {} + {} overflows", a, b);
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "size {} * {} overflows", a, b);
  return product;
}

/// The quotient rounded toward minus infinity.
inline int64_t floor_quotient(int64_t a, int64_t b) {
  require(b != 0, "integer division by zero");
  if (b == -1) return checked_mul(a, -1);
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - (rounded_up ? 1 : 0);
}

/// The remainder that has the sign of `b`.
inline int64_t floor_remainder(int64_t a, int64_t b) {
  require(b != 0, "integer division by zero");
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace pippin
