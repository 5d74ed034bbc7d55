#include "runtime/simd/outlet.h"

#include <utility>

// clang-format off
#include "runtime/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/outlet.cc"
#include <hwy/foreach_target.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

constexpr int64_t kPiece = 1024;
using Piece = std::array<float, kPiece + 2 * kSlack>;

/// NaN stays NaN.
HWY_INLINE Vector clipped(Vector x, Vector lowest, Vector highest) {
  const Vector raised = hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
  return hn::IfThenElse(hn::Gt(raised, highest), highest, raised);
}

/// `y` is the operand, or alpha.
HWY_INLINE Vector apply(Function function, Vector x, Vector y, Vector beta) {
  using enum Function;
  switch (function) {
    case kIdentity: return x;
    case kAbs: return hn::Abs(x);
    case kNeg: return hn::Neg(x);
    case kRelu: return hn::IfThenZeroElse(hn::Lt(x, all(0)), x);
    case kRound: return hn::Round(x);
    case kSqrt: return hn::Sqrt(x);
    case kRsqrt: return hn::Div(all(1), hn::Sqrt(x));
    case kSquare: return hn::Mul(x, x);
    case kCube: return hn::Mul(hn::Mul(x, x), x);
    case kExp: return exp(x);
    case kErf: return erf(x);
    case kTanh: return tanh(x);
    case kSigmoid: return over_one_plus_exp(all(1), hn::Neg(x));
    case kSilu: return over_one_plus_exp(x, hn::Neg(x));
    case kGelu:
      return hn::Mul(x, hn::MulAdd(rough_erf(hn::Mul(x, all(0.70710678F))), all(0.5F), all(0.5F)));
    case kGeluTanh:
      return over_one_plus_exp(
          x, hn::Mul(x, polynomial(hn::Mul(x, x), -1.59576912F * 0.044715F, -1.59576912F)));
    case kHardSwish:
      return hn::Mul(x, clipped(hn::Add(hn::Mul(x, all(1.F / 6)), all(0.5F)), all(0), all(1)));
    case kClip: return clipped(x, y, beta);
    case kLeakyRelu: return hn::IfThenElse(hn::Lt(x, all(0)), hn::Mul(x, y), x);
    case kHardSigmoid: return clipped(hn::Add(hn::Mul(x, y), beta), all(0), all(1));
    case kAdd: return hn::Add(x, y);
    case kSub: return hn::Sub(x, y);
    case kMul: return hn::Mul(x, y);
    case kDiv: return hn::Div(x, y);
    case kMin: return hn::Neg(larger(hn::Neg(x), hn::Neg(y)));
    case kMax: return larger(x, y);
    case kSubFrom: return hn::Sub(y, x);
    default: return hn::Div(y, x);
  }
}

/// What a piece meets: each element its own number, or else all the same one.
struct Met {
  const float* each = nullptr;
  float same = 0;
};

/// Works on whole vectors.
template <Function kFunction>
void sweep(const Stage& stage, Met met, const float* in, float* out, int64_t count) {
  const Vector beta = all(stage.beta);
  const bool rounds = stage.rounds;
  if (kFunction >= Function::kAdd && met.each != nullptr) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector y = apply(kFunction, load(in + i), load(met.each + i), beta);
      store(rounds ? rounded_to_half(y) : y, out + i);
    }
    return;
  }
  const Vector same = all(met.same);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector y = apply(kFunction, load(in + i), same, beta);
    store(rounds ? rounded_to_half(y) : y, out + i);
  }
}

template <size_t... kNumbers>
constexpr auto sweeps_of(std::index_sequence<kNumbers...> /*numbers*/) {
  return std::array{&sweep<static_cast<Function>(kNumbers)>...};
}

constexpr auto kSweeps =
    sweeps_of(std::make_index_sequence<static_cast<size_t>(Function::kDivInto) + 1>());

Met met_by(const Stage& stage, int64_t first, int64_t count, float* scratch) {
  if (stage.operand == nullptr) return {.same = stage.alpha};
  const Floats& operand = *stage.operand;
  const auto [length, inner] = stage.spread;
  if (length == 1) return {.same = *operand.read(0, 1, scratch)};
  if (inner == 1) {
    int64_t index = first < length ? first : first % length;
    const int64_t in_vectors = (count + kLanes - 1) / kLanes * kLanes;
    if (index + in_vectors <= length) return {.each = operand.read(index, in_vectors, scratch)};
    const int64_t period = std::min(length, count);
    for (int64_t done = 0; done < period; done += length - std::exchange(index, 0))
      operand.copy(index, std::min(length - index, period - done), scratch + done);
    for (int64_t done = period; done < count; done *= 2)
      std::copy_n(scratch, std::min(done, count - done), scratch + done);
    return {.each = scratch};
  }
  int64_t index = first / inner;
  int64_t left = (index + 1) * inner - first;
  if (index >= length) index %= length;
  if (left >= count) return {.same = *operand.read(index, 1, scratch)};
  for (int64_t done = 0; done < count; done += std::exchange(left, inner)) {
    const Vector value = all(*operand.read(index, 1, scratch + done));
    for (int64_t i = done; i < std::min(done + left, count); i += kLanes) store(value, scratch + i);
    index = index + 1 == length ? 0 : index + 1;
  }
  return {.each = scratch};
}

void narrow(const float* in, int64_t count, uint16_t* out) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store_halves(load(in + i), out + i);
  if (i == count) return;
  std::array<uint16_t, kLanes> rest{};
  store_halves(load(in + i), rest.data());
  std::copy_n(rest.begin(), count - i, out + i);
}

void put_piece(std::span<const Stage> stages, const float* in, int64_t first, int64_t count,
               std::byte* result, bool is_half) {
  HWY_ALIGN Piece work;
  HWY_ALIGN Piece scratch;
  const bool is_whole = count % kLanes == 0;
  if (!is_whole) {
    store(all(0), &work[count / kLanes * kLanes]);
    std::copy_n(in, count, work.data());
    in = work.data();
  }
  float* floats = is_half ? nullptr : reinterpret_cast<float*>(result) + first;
  for (const Stage& stage : stages) {
    float* out = &stage == &stages.back() && is_whole && !is_half ? floats : work.data();
    const Met met = met_by(stage, first, count, scratch.data());
    kSweeps[static_cast<size_t>(stage.function)](stage, met, in, out, count);
    in = out;
  }
  if (is_half) return narrow(in, count, reinterpret_cast<uint16_t*>(result) + first);
  if (in != floats) std::copy_n(in, count, floats);
}

void put_all(std::span<const Stage> stages, const float* in, int64_t first, int64_t count,
             std::byte* result, bool is_half) {
  for (int64_t done = 0; done < count; done += kPiece)
    put_piece(stages, in + done, first + done, std::min(kPiece, count - done), result, is_half);
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(put_all);

std::optional<Spread> Spread::of(const Shape& operand, const Shape& result) {
  const int64_t missing = std::ssize(result) - std::ssize(operand);
  if (missing < 0) return std::nullopt;
  const auto own = [&](int64_t axis) { return axis < missing ? 1 : operand[axis - missing]; };
  Spread found;
  int64_t axis = std::ssize(result) - 1;
  for (; axis >= 0 && own(axis) == 1; --axis) found.inner *= result[axis];
  for (; axis >= 0 && own(axis) == result[axis]; --axis) found.length *= result[axis];
  while (axis >= 0 && own(axis) == 1) --axis;
  return axis < 0 ? std::optional(found) : std::nullopt;
}

void Outlet::add(const Stage& stage) {
  if (stage.function != Function::kIdentity || (stage.rounds && stages_.empty())) {
    stages_.push_back(stage);
  } else if (stage.rounds) {
    stages_.back().rounds = true;
  }
}

Outlet::Outlet(Tensor& result, std::span<const Stage> first, std::span<const Stage> then)
    : result_(result.mutable_bytes().data()), is_half_(result.dtype() == DType::kFloat16) {
  stages_.reserve(first.size() + then.size());
  for (const Stage& stage : first) add(stage);
  for (const Stage& stage : then) add(stage);
  if (!is_half_ || stages_.empty()) return;
  stages_.back().rounds = false;  // Storing does.
  if (stages_.back().function == Function::kIdentity) stages_.pop_back();
}

void Outlet::put(int64_t first, int64_t count, const float* values) const {
  HWY_DYNAMIC_DISPATCH(put_all)(stages_, values, first, count, result_, is_half_);
}

}  // namespace pippin::simd
#endif
