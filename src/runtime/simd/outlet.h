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
  kQuantize,     ///< round(x / alpha) + beta, within the levels. NaN gives 0.
  kDequantize,   ///< (x - beta) * alpha
  kAdd,          ///< From here on they have an operand.
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kPRelu,    ///< The operand is the slope.
  kSubFrom,  ///< operand - x
  kDivInto,  ///< operand / x
};

/// Stages work on so many elements at a time, which stay in the nearest cache.
inline constexpr int64_t kPiece = 1024;

/// Element i of a result meets element i / inner % length of its operand. An operand that is longer
/// repeats itself.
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
  Bounds levels = {};
  bool rounds = false;  ///< To fp16.
  const Floats* operand = nullptr;
  Spread spread = {};
};

/// out = the stage of x, with `operand` in place of the stage's own. All three lines have slack.
void apply(const Stage& stage, const float* x, const float* operand, float* out, int64_t count);

/// Takes fp32 values through stages, and stores them in a tensor of fp32, fp16 or 8-bit levels.
class Outlet {
 public:
  Outlet(Tensor& result, std::span<const Stage> first, std::span<const Stage> then);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  /// `count` elements of the result, from `first` on. Threads may put different ones at once.
  void put(int64_t first, int64_t count, const float* values) const;

  /// Where a kernel best makes the values that it will put at `first`: in the result itself if that
  /// is fp32, or else in `scratch`.
  float* buffer(int64_t first, float* scratch) const {
    return dtype_ == DType::kFloat32 ? reinterpret_cast<float*>(result_) + first : scratch;
  }

 private:
  void add(const Stage& stage);
  void repeat_short_operands(int64_t size);

  std::byte* result_;
  DType dtype_;
  std::vector<Stage> stages_;
  std::vector<Floats> repeated_;  ///< Operands that stages point to.
};

}  // namespace pippin::simd
