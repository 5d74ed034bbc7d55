#pragma once

#include "ir/builder.h"

namespace pippin {

/// Floats in the given shape: uniform in [a, b), or normal with mean a and deviation b. No two
/// runtimes draw the same numbers, even from one seed.
struct Random {
  static constexpr std::string_view kName = "random";
  static constexpr unsigned kTraits = kImpure;
  enum class Kind : uint8_t { kUniform, kNormal };
  Kind kind;
  double a = 0;
  double b = 1;
  DType dtype = DType::kFloat32;
  int64_t seed = -1;  ///< Negative for none.
  static auto fields() {
    return std::tuple{Field{"kind", &Random::kind}, Field{"a", &Random::a}, Field{"b", &Random::b},
                      Field{"dtype", &Random::dtype}, Field{"seed", &Random::seed}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value shape) const;
};

/// `count` draws of a class for each row of `logits` [..., classes], as int64 [..., count].
Value draw_classes(Value logits, const Dim& count, int64_t seed);

}  // namespace pippin
