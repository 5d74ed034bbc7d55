#include "runtime/vector_math.h"

#include <algorithm>
#include <array>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/vector_math.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
constexpr int64_t kMostLanes = 16;
using Tag = hn::CappedTag<float, kMostLanes>;
using Vector = hn::Vec<Tag>;

HWY_INLINE Vector all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE int64_t lanes() { return static_cast<int64_t>(hn::Lanes(Tag())); }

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

HWY_INLINE Vector over_one_plus_exp(Vector numerator, Vector x) {
  return hn::Div(numerator, hn::Add(all(1), exp(x)));
}

/// Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
HWY_INLINE Vector rough_erf(Vector x) {
  const Vector t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.3275911F), all(1)));
  const Vector tail =
      polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0.F);
  return hn::CopySign(hn::NegMulAdd(tail, exp(hn::Neg(hn::Mul(x, x))), all(1)), x);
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

HWY_INLINE Vector apply(Function function, Vector x) {
  switch (function) {
    case Function::kExp: return exp(x);
    case Function::kErf: return erf(x);
    case Function::kTanh: return tanh(x);
    case Function::kSigmoid: return over_one_plus_exp(all(1), hn::Neg(x));
    case Function::kSilu: return over_one_plus_exp(x, hn::Neg(x));
    case Function::kGelu:
      return hn::Mul(x, hn::MulAdd(rough_erf(hn::Mul(x, all(0.70710678F))), all(0.5F), all(0.5F)));
    default:
      return over_one_plus_exp(
          x, hn::Mul(x, polynomial(hn::Mul(x, x), -1.59576912F * 0.044715F, -1.59576912F)));
  }
}

/// The vector at `at`, with `filler` in the lanes from `count` on.
HWY_INLINE Vector load(const float* in, int64_t at, int64_t count, float filler) {
  if (at + lanes() <= count) return hn::LoadU(Tag(), in + at);
  std::array<float, kMostLanes> rest{};
  std::fill(std::copy(in + at, in + count, rest.begin()), rest.end(), filler);
  return hn::LoadU(Tag(), rest.data());
}

HWY_INLINE void store(Vector value, float* out, int64_t at, int64_t count) {
  if (at + lanes() <= count) return hn::StoreU(value, Tag(), out + at);
  std::array<float, kMostLanes> rest{};
  hn::StoreU(value, Tag(), rest.data());
  std::copy_n(rest.begin(), count - at, out + at);
}

HWY_INLINE float total(Vector parts) { return hn::GetLane(hn::SumOfLanes(Tag(), parts)); }

void map(Function function, const float* in, float* out, int64_t count) {
  for (int64_t i = 0; i < count; i += lanes())
    store(apply(function, load(in, i, count, 0)), out, i, count);
}

void softmax(const float* in, float* out, int64_t count) {
  Vector largest = all(-INFINITY);
  for (int64_t i = 0; i < count; i += lanes())
    largest = hn::Max(largest, load(in, i, count, -INFINITY));
  largest = hn::MaxOfLanes(Tag(), largest);
  Vector sum = all(0);
  for (int64_t i = 0; i < count; i += lanes()) {
    const Vector share = exp(hn::Sub(load(in, i, count, -INFINITY), largest));
    sum = hn::Add(sum, share);
    store(share, out, i, count);
  }
  const float scale = 1 / total(sum);
  for (int64_t i = 0; i < count; ++i) out[i] *= scale;
}

void standardise(const float* in, float* out, int64_t count, float epsilon) {
  const auto length = static_cast<float>(count);
  Vector sum = all(0);
  for (int64_t i = 0; i < count; i += lanes()) sum = hn::Add(sum, load(in, i, count, 0));
  const float mean = total(sum) / length;
  Vector squares = all(0);
  for (int64_t i = 0; i < count; i += lanes()) {
    const Vector centred = hn::Sub(load(in, i, count, mean), all(mean));
    squares = hn::MulAdd(centred, centred, squares);
  }
  const float scale = 1 / std::sqrt(total(squares) / length + epsilon);
  for (int64_t i = 0; i < count; ++i) out[i] = (in[i] - mean) * scale;
}

// Four sums at a time, since each must wait for its own last step.
void weighted_sum(const float* in, std::span<const int64_t> offsets, const float* weights,
                  float start, float* out, int64_t count) {
  const int64_t n = lanes();
  for (int64_t i = 0; i < count; i += 4 * n) {
    Vector a = all(start);
    Vector b = a;
    Vector c = a;
    Vector d = a;
    for (size_t tap = 0; tap < offsets.size(); ++tap) {
      const Vector weight = all(weights[tap]);
      const float* source = in + i + offsets[tap];
      a = hn::MulAdd(weight, hn::LoadU(Tag(), source), a);
      b = hn::MulAdd(weight, hn::LoadU(Tag(), source + n), b);
      c = hn::MulAdd(weight, hn::LoadU(Tag(), source + 2 * n), c);
      d = hn::MulAdd(weight, hn::LoadU(Tag(), source + 3 * n), d);
    }
    hn::StoreU(a, Tag(), out + i);
    hn::StoreU(b, Tag(), out + i + n);
    hn::StoreU(c, Tag(), out + i + 2 * n);
    hn::StoreU(d, Tag(), out + i + 3 * n);
  }
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(map);
HWY_EXPORT(softmax);
HWY_EXPORT(standardise);
HWY_EXPORT(weighted_sum);

void map(Function function, const float* in, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(map)(function, in, out, count);
}

void softmax(const float* in, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(softmax)(in, out, count);
}

void standardise(const float* in, float* out, int64_t count, float epsilon) {
  HWY_DYNAMIC_DISPATCH(standardise)(in, out, count, epsilon);
}

void weighted_sum(const float* in, std::span<const int64_t> offsets, const float* weights,
                  float start, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(weighted_sum)(in, offsets, weights, start, out, count);
}

}  // namespace pippin::simd
#endif
