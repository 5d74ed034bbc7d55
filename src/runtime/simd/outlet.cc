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

using Piece = std::array<float, kPiece + 2 * kSlack>;

HWY_INLINE Vector quantized(Vector x, Vector scale, Vector zero, Bounds levels) {
  const Vector level = hn::Add(hn::Round(hn::Div(x, scale)), zero);
  return hn::IfThenElseZero(hn::Eq(level, level),
                            clipped(level, all(levels.lowest), all(levels.highest)));
}

/// `y` is the operand, or alpha.
HWY_INLINE Vector apply(Function function, Vector x, Vector y, Vector beta, Bounds levels) {
  using enum Function;
  switch (function) {
    case kIdentity: return x;
    case kAbs: return hn::Abs(x);
    case kNeg: return hn::Neg(x);
    case kRelu: return at_least(x, all(0));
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
    case kPRelu:
    case kLeakyRelu: return hn::IfThenElse(hn::Lt(x, all(0)), hn::Mul(x, y), x);
    case kHardSigmoid: return clipped(hn::Add(hn::Mul(x, y), beta), all(0), all(1));
    case kQuantize: return quantized(x, y, beta, levels);
    case kDequantize: return hn::Mul(hn::Sub(x, beta), y);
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
  const Bounds levels = stage.levels;
  const bool rounds = stage.rounds;
  if (kFunction >= Function::kAdd && met.each != nullptr) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector y = apply(kFunction, load(in + i), load(met.each + i), beta, levels);
      store(rounds ? rounded_to_half(y) : y, out + i);
    }
    return;
  }
  const Vector same = all(met.same);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector y = apply(kFunction, load(in + i), same, beta, levels);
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
    if (index + in_vectors <= operand.size())
      return {.each = operand.read(index, in_vectors, scratch)};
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

HWY_INLINE void store_narrow(Vector value, uint16_t* out) { store_halves(value, out); }

/// The last byte of a level is the same whether it is signed or not.
HWY_INLINE void store_narrow(Vector levels, uint8_t* out) {
  const hn::RebindToSigned<Tag> integers;
  const hn::Rebind<uint8_t, Tag> bytes;
  const auto last_bytes = hn::And(hn::ConvertTo(integers, levels), hn::Set(integers, 0xFF));
  hn::StoreU(hn::DemoteTo(bytes, last_bytes), bytes, out);
}

template <class T>
void narrow(const float* in, int64_t count, T* out) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store_narrow(load(in + i), out + i);
  if (i == count) return;
  std::array<T, kLanes> rest{};
  store_narrow(load(in + i), rest.data());
  std::copy_n(rest.begin(), count - i, out + i);
}

void apply_to_line(const Stage& stage, const float* x, const float* operand, float* out,
                   int64_t count) {
  kSweeps[static_cast<size_t>(stage.function)](stage, {operand, stage.alpha}, x, out, count);
}

void put_piece(std::span<const Stage> stages, const float* in, int64_t first, int64_t count,
               std::byte* result, DType dtype) {
  HWY_ALIGN Piece work;
  HWY_ALIGN Piece scratch;
  const bool is_whole = count % kLanes == 0;
  if (!is_whole) {
    store(all(0), &work[count / kLanes * kLanes]);
    std::copy_n(in, count, work.data());
    in = work.data();
  }
  float* floats = dtype == DType::kFloat32 ? reinterpret_cast<float*>(result) + first : nullptr;
  for (const Stage& stage : stages) {
    float* out = &stage == &stages.back() && is_whole && floats != nullptr ? floats : work.data();
    const Met met = met_by(stage, first, count, scratch.data());
    kSweeps[static_cast<size_t>(stage.function)](stage, met, in, out, count);
    in = out;
  }
  if (dtype == DType::kFloat16)
    return narrow(in, count, reinterpret_cast<uint16_t*>(result) + first);
  if (floats == nullptr) return narrow(in, count, reinterpret_cast<uint8_t*>(result) + first);
  if (in != floats) std::copy_n(in, count, floats);
}

void put_all(std::span<const Stage> stages, const float* in, int64_t first, int64_t count,
             std::byte* result, DType dtype) {
  for (int64_t done = 0; done < count; done += kPiece)
    put_piece(stages, in + done, first + done, std::min(kPiece, count - done), result, dtype);
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(put_all);
HWY_EXPORT(apply_to_line);

void apply(const Stage& stage, const float* x, const float* operand, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(apply_to_line)(stage, x, operand, out, count);
}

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
    constexpr size_t kUsualStages = 4;
    stages_.reserve(kUsualStages);
    stages_.push_back(stage);
  } else if (stage.rounds) {
    stages_.back().rounds = true;
  }
}

// A piece then finds all that it meets in one run, wherever it starts.
void Outlet::repeat_short_operands(int64_t size) {
  for (Stage& stage : stages_) {
    const auto [length, inner] = stage.spread;
    if (stage.operand == nullptr || inner != 1 || length == 1 || length > kPiece) continue;
    if (size < 2 * (kPiece + length)) continue;
    Tensor copies(DType::kFloat32, {kPiece + length + kSlack});
    auto* out = copies.mutable_data<float>();
    stage.operand->copy(0, length, out);
    for (int64_t done = length; done < copies.size(); done *= 2)
      std::copy_n(out, std::min(done, copies.size() - done), out + done);
    repeated_.reserve(stages_.size());
    stage.operand = &repeated_.emplace_back(std::move(copies));
  }
}

Outlet::Outlet(Tensor& result, std::span<const Stage> first, std::span<const Stage> then)
    : result_(result.mutable_data<std::byte>()), dtype_(result.dtype()) {
  const auto works = [](const Stage& stage) { return stage.function != Function::kIdentity; };
  if (dtype_ == DType::kFloat16 && std::ranges::none_of(first, works) &&
      std::ranges::none_of(then, works))
    return;
  for (const Stage& stage : first) add(stage);
  for (const Stage& stage : then) add(stage);
  repeat_short_operands(result.size());
  if (dtype_ == DType::kFloat16) stages_.back().rounds = false;  // Storing does.
}

void Outlet::put(int64_t first, int64_t count, const float* values) const {
  if (stages_.empty() && values == buffer(first, nullptr)) return;
  HWY_DYNAMIC_DISPATCH(put_all)(stages_, values, first, count, result_, dtype_);
}

}  // namespace pippin::simd
#endif
