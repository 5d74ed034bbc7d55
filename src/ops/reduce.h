#pragma once

#include "ir/builder.h"

namespace pippin {

/// Combines the elements along `axes`, which are sorted. Of no elements, the result is the
/// identity: 0, 1, or the type's extreme. kMin and kMax take bools too, and pass NaN on.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  enum class Kind : uint8_t { kSum, kProd, kMin, kMax, kMean, kL1, kL2, kSumSquare, kLogSumExp };
  Kind kind;
  Ints axes;
  bool keep_dims = false;
  static auto fields() {
    return std::tuple{Field{"kind", &Reduce::kind}, Field{"axes", &Reduce::axes},
                      Field{"keep_dims", &Reduce::keep_dims}};
  }
  Facts facts(const Node& node) const;
  void work_along(const Ints& moved);
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x) const;
  Value decompose(Value x) const;
  Contents contents(Value x) const;
};

/// The position of the first largest or smallest element along an axis.
struct ArgReduce {
  static constexpr std::string_view kName = "arg_reduce";
  enum class Kind : uint8_t { kMax, kMin };
  Kind kind;
  int64_t axis;
  bool keep_dims = false;
  DType dtype = DType::kInt64;
  static auto fields() {
    return std::tuple{Field{"kind", &ArgReduce::kind}, Field{"axis", &ArgReduce::axis},
                      Field{"keep_dims", &ArgReduce::keep_dims}, Field{"dtype", &ArgReduce::dtype}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x) const;
};

/// Running sums along an axis. An exclusive one leaves out the element at its own position.
struct CumSum {
  static constexpr std::string_view kName = "cum_sum";
  int64_t axis;
  bool exclusive = false;
  bool reverse = false;
  static auto fields() {
    return std::tuple{Field{"axis", &CumSum::axis}, Field{"exclusive", &CumSum::exclusive},
                      Field{"reverse", &CumSum::reverse}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x) const;
};

inline constexpr bool kKeepDims = true;

/// The axes may be negative and in any order. No axes means that each element stands alone.
Value reduce(Reduce::Kind kind, Value x, const Ints& axes, bool keep_dims = false);
Value arg_reduce(ArgReduce::Kind kind, Value x, int64_t axis, bool keep_dims = false);

inline Value reduce_sum(Value x, const Ints& axes, bool keep_dims = false) {
  return reduce(Reduce::Kind::kSum, x, axes, keep_dims);
}
inline Value reduce_mean(Value x, const Ints& axes, bool keep_dims = false) {
  return reduce(Reduce::Kind::kMean, x, axes, keep_dims);
}
inline Value reduce_min(Value x, const Ints& axes, bool keep_dims = false) {
  return reduce(Reduce::Kind::kMin, x, axes, keep_dims);
}
inline Value reduce_max(Value x, const Ints& axes, bool keep_dims = false) {
  return reduce(Reduce::Kind::kMax, x, axes, keep_dims);
}
inline Value arg_max(Value x, int64_t axis, bool keep_dims = false) {
  return arg_reduce(ArgReduce::Kind::kMax, x, axis, keep_dims);
}

}  // namespace pippin
