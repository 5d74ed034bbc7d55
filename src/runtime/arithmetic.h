// Scalar arithmetic with the IR's meaning: integers wrap, and NaN wins a minimum or a maximum.
#pragma once

#include <cstdint>
#include <type_traits>

namespace pippin::scalar {

template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

inline constexpr auto kAdd = []<class T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
};
inline constexpr auto kSub = []<class T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
};
inline constexpr auto kMul = []<class T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
};
// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
inline constexpr auto kIsNan = [](auto a) { return a != a; };
// NOLINTEND(misc-redundant-expression)
inline constexpr auto kMin = []<class T>(T a, T b) { return a < b || kIsNan(a) ? a : b; };
inline constexpr auto kMax = []<class T>(T a, T b) { return a > b || kIsNan(a) ? a : b; };
inline constexpr auto kAbs = []<class T>(T a) { return a > 0 ? a : kSub(T(), a); };

/// A strict order for sorting, with NaN above all else.
inline constexpr auto kLess = []<class T>(T a, T b) { return a < b || (kIsNan(b) && !kIsNan(a)); };

}  // namespace pippin::scalar
