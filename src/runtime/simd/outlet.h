// The elementwise work that follows a kernel, done while its results are still in cache.
#pragma once

#include <vector>

#include "runtime/simd/floats.h"

namespace pippin::simd {

enum class Function : uint8_t {
  kIdentity,
  kAbs,
  kNeg,
  kRelu,
  kRound,
  kSqrt,
  kRsqrt,
  kSquare,
  kCube,
  kExp,
  kErf,
  kTanh,
  kSigmoid,
  kSilu,
  kGelu,
  kGeluTanh,
  kHardSwish,
  kClip,         ///< Between alpha and beta.
  kLeakyRelu,    ///< With the slope alpha.
  kHardSigmoid,  ///< alpha * x + beta, clipped to [0, 1]
  kAdd,          ///< From here on they have an operand.
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kSubFrom,  ///< operand - x
  kDivInto,  ///< operand / x
};

/// Element i of a result meets element i / inner % length of its operand.
struct Spread {
  int64_t length = 1;
  int64_t inner = 1;

  /// Nothing unless the operand broadcasts to the result in such a way.
  static std::optional<Spread> of(const Shape& operand, const Shape& result);
};

struct Stage {
  Function function = Function::kIdentity;
  float alpha = 0;
  float beta = 0;
  bool rounds = false;  ///< To fp16.
  const Floats* operand = nullptr;
  Spread spread = {};
};

/// Takes fp32 values through stages, and stores them in a tensor of fp32 or fp16.
class Outlet {
 public:
  Outlet(Tensor& result, std::span<const Stage> first, std::span<const Stage> then);

  /// `count` elements of the result, from `first` on. Threads may put different ones at once.
  void put(int64_t first, int64_t count, const float* values) const;

 private:
  void add(const Stage& stage);

  std::byte* result_;
  bool is_half_;
  std::vector<Stage> stages_;
};

}  // namespace pippin::simd
