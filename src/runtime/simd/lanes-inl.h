// What the vector loops share. Highway includes it once for each instruction set.
#if defined(PIPPIN_LANES_INCLUDED) == defined(HWY_TARGET_TOGGLE)
#ifdef PIPPIN_LANES_INCLUDED
#undef PIPPIN_LANES_INCLUDED
#else
#define PIPPIN_LANES_INCLUDED
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "base/convert.h"

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Tag>;

constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Tag()));
constexpr bool kIsX86 = HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

HWY_INLINE Vector all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector load(const float* in) { return hn::LoadU(Tag(), in); }
HWY_INLINE void store(Vector value, float* out) { hn::StoreU(value, Tag(), out); }
HWY_INLINE float total(Vector parts) { return hn::GetLane(hn::SumOfLanes(Tag(), parts)); }

/// The vector at `at`, with `filler` in the lanes from `count` on.
HWY_INLINE Vector load(const float* in, int64_t at, int64_t count, float filler) {
  if (at + kLanes <= count) return load(in + at);
  std::array<float, kLanes> rest{};
  std::fill(std::copy(in + at, in + count, rest.begin()), rest.end(), filler);
  return load(rest.data());
}

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)

using HalfTag = hn::Rebind<hwy::float16_t, Tag>;
using BitsTag = hn::Rebind<uint16_t, Tag>;

HWY_INLINE Vector load_halves(const uint16_t* in) {
  return hn::PromoteTo(Tag(), hn::BitCast(HalfTag(), hn::LoadU(BitsTag(), in)));
}

HWY_INLINE void store_halves(Vector value, uint16_t* out) {
  hn::StoreU(hn::BitCast(BitsTag(), hn::DemoteTo(HalfTag(), value)), BitsTag(), out);
}

HWY_INLINE Vector rounded_to_half(Vector value) {
  return hn::PromoteTo(Tag(), hn::DemoteTo(HalfTag(), value));
}

#else  // Here Highway would emulate fp16 by truncation, and without infinities.

HWY_INLINE Vector load_halves(const uint16_t* in) {
  std::array<float, kLanes> wide{};
  convert_elements(reinterpret_cast<const std::byte*>(in), DType::kFloat16,
                   reinterpret_cast<std::byte*>(wide.data()), DType::kFloat32, kLanes);
  return load(wide.data());
}

HWY_INLINE void store_halves(Vector value, uint16_t* out) {
  std::array<float, kLanes> wide{};
  store(value, wide.data());
  convert_elements(reinterpret_cast<const std::byte*>(wide.data()), DType::kFloat32,
                   reinterpret_cast<std::byte*>(out), DType::kFloat16, kLanes);
}

HWY_INLINE Vector rounded_to_half(Vector value) {
  std::array<uint16_t, kLanes> halves{};
  store_halves(value, halves.data());
  return load_halves(halves.data());
}

#endif

/// In these two, an x that is NaN stays so. That is just how x86's own instructions choose.
template <class V>
HWY_INLINE V at_least(V x, V lowest) {
  if constexpr (kIsX86) return hn::Max(lowest, x);
  return hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
}

template <class V>
HWY_INLINE V clipped(V x, V lowest, V highest) {
  const V raised = at_least(x, lowest);
  if constexpr (kIsX86) return hn::Min(highest, raised);
  return hn::IfThenElse(hn::Gt(raised, highest), highest, raised);
}

/// NaN wins.
template <class V>
HWY_INLINE V larger(V x, V y) {
  return hn::IfThenElse(hn::Eq(x, x), at_least(y, x), x);
}

/// The coefficients start with the highest power's.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  Vector sum = all(first);
  ((sum = hn::MulAdd(sum, x, all(rest))), ...);
  return sum;
}

HWY_INLINE Vector power_of_two(Vector whole) {
  const hn::RebindToSigned<Tag> integers;
  return hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::ConvertTo(integers, hn::Add(whole, all(127)))));
}

/// 2^n * exp(r) for a small r. The power is applied in two halves, so that it can overflow.
HWY_INLINE Vector exp(Vector x) {
  const Vector bounded = hn::Min(hn::Max(x, all(-105)), all(89));
  const Vector n = hn::Round(hn::Mul(bounded, all(1.44269504F)));
  const Vector r = hn::MulAdd(n, all(2.12194440e-4F), hn::MulAdd(n, all(-0.693359375F), bounded));
  const Vector series =
      polynomial(r, 1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F);
  const Vector half = hn::Round(hn::Mul(n, all(0.5F)));
  const Vector y = hn::Mul(hn::Mul(series, power_of_two(half)), power_of_two(hn::Sub(n, half)));
  return hn::IfThenElse(hn::Eq(x, x), y, x);
}

/// The same for x <= 0, and quicker. What is too small for a normal float becomes 0.
HWY_INLINE Vector exp_of_negative(Vector x) {
  const Vector rounder = all(0x1.8p23F + 127);  // Its last bits then hold the power's exponent.
  const Vector biased = hn::MulAdd(x, all(1.44269504F), rounder);
  const Vector n = hn::Sub(biased, rounder);
  const Vector r = hn::MulAdd(n, all(2.12194440e-4F), hn::MulAdd(n, all(-0.693359375F), x));
  const Vector series =
      polynomial(r, 1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F);
  const Vector power =
      hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), biased)));
  return hn::IfThenZeroElse(hn::Lt(x, all(-87)), hn::Mul(series, power));
}

HWY_INLINE Vector over_one_plus_exp(Vector numerator, Vector x) {
  return hn::Div(numerator, hn::Add(all(1), exp(x)));
}

/// Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
HWY_INLINE Vector rough_erf(Vector x) {
  const Vector t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.3275911F), all(1)));
  const Vector tail =
      polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0.F);
  return hn::CopySign(hn::NegMulAdd(tail, exp_of_negative(hn::Neg(hn::Mul(x, x))), all(1)), x);
}

HWY_INLINE Vector erf(Vector x) {
  const Vector series =
      polynomial(hn::Mul(x, x), -1.F / 1320, 1.F / 216, -1.F / 42, 0.1F, -1.F / 3, 1.F);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), all(0.5F)),
                        hn::Mul(hn::Mul(x, all(1.12837917F)), series), rough_erf(x));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector series =
      polynomial(hn::Mul(x, x), 62.F / 2835, -17.F / 315, 2.F / 15, -1.F / 3, 1.F);
  const Vector far = hn::Sub(all(1), over_one_plus_exp(all(2), hn::Add(x, x)));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), all(0.25F)), hn::Mul(x, series), far);
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
