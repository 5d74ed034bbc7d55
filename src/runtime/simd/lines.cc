#include "runtime/simd/lines.h"

#include <cmath>

// clang-format off
#include "runtime/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/lines.cc"
#include <hwy/foreach_target.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

/// Longer sums go on in doubles, so that they lose nothing.
constexpr int64_t kLongestFloatSum = 2048;

/// A whole vector must be there to read. The lanes from `count` on become `filler`.
HWY_INLINE Vector load_first(const float* in, int64_t count, float filler) {
  if (count >= kLanes) return load(in);
  return hn::IfThenElse(hn::FirstN(Tag(), count), load(in), all(filler));
}

void softmax(const float* in, float* out, int64_t count) {
  Vector most = all(-INFINITY);
  for (int64_t i = 0; i < count; i += kLanes)
    most = hn::Max(most, load_first(in + i, count - i, -INFINITY));
  most = hn::MaxOfLanes(Tag(), most);
  Vector sum = all(0);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector share = exp_of_negative(hn::Sub(load_first(in + i, count - i, -INFINITY), most));
    sum = hn::Add(sum, share);
    store(share, out + i);
  }
  const Vector scale = all(1 / total(sum));
  for (int64_t i = 0; i < count; i += kLanes) store(hn::Mul(load(out + i), scale), out + i);
}

/// The mean of in - centre, or of its squares.
template <bool kSquares>
double moment(const float* in, int64_t count, float centre) {
  double sum = 0;
  for (int64_t first = 0; first < count; first += kLongestFloatSum) {
    Vector part = all(0);
    for (int64_t i = first; i < std::min(first + kLongestFloatSum, count); i += kLanes) {
      const Vector x = hn::Sub(load_first(in + i, count - i, centre), all(centre));
      part = kSquares ? hn::MulAdd(x, x, part) : hn::Add(x, part);
    }
    sum += total(part);
  }
  return sum / static_cast<double>(count);
}

void standardise(const float* in, float* out, int64_t count, double epsilon, bool centres) {
  const auto mean = static_cast<float>(centres ? moment<false>(in, count, 0) : 0);
  const auto scale = static_cast<float>(1 / std::sqrt(moment<true>(in, count, mean) + epsilon));
  for (int64_t i = 0; i < count; i += kLanes)
    store(hn::Mul(hn::Sub(load(in + i), all(mean)), all(scale)), out + i);
}

// These keep four sums at a time, since each must wait for its own last step.

HWY_INLINE Vector load_either(const float* in) { return load(in); }
HWY_INLINE Vector load_either(const uint16_t* in) { return load_halves(in); }

template <class T>
HWY_INLINE Vector load_rest(const T* in, int64_t count) {
  std::array<T, kLanes> rest{};
  std::copy_n(in, count, rest.begin());
  return load_either(rest.data());
}

template <class T>
void add_dots(const float* x, std::array<const T*, 4> lines, int64_t count, float* sums) {
  Vector parts[4] = {all(0), all(0), all(0), all(0)};
  const T* next = lines[3] + count;  // Where the next four are likely to be.
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t at = 0; at < 4 * kLanes; at += 64 / sizeof(T))
      __builtin_prefetch(next + 4 * i + at);
    const Vector factors = load(x + i);
#pragma GCC unroll 4
    for (size_t t = 0; t < 4; ++t)
      parts[t] = hn::MulAdd(factors, load_either(lines[t] + i), parts[t]);
  }
#pragma GCC unroll 4
  for (size_t t = 0; t < 4; ++t) {
    if (i < count)
      parts[t] =
          hn::MulAdd(load_rest(x + i, count - i), load_rest(lines[t] + i, count - i), parts[t]);
    sums[t] += total(parts[t]);
  }
}

void add_float_dots(const float* x, const std::array<const float*, 4>& lines, int64_t count,
                    float* sums) {
  add_dots(x, lines, count, sums);
}

void add_half_dots(const float* x, const std::array<const uint16_t*, 4>& lines, int64_t count,
                   float* sums) {
  add_dots(x, lines, count, sums);
}

void weighted_sum(const float* in, std::span<const int64_t> offsets, const float* weights,
                  float* out, int64_t count) {
  for (int64_t i = 0; i < count; i += 4 * kLanes) {
    Vector a = all(0);
    Vector b = a;
    Vector c = a;
    Vector d = a;
    for (size_t tap = 0; tap < offsets.size(); ++tap) {
      const Vector weight = all(weights[tap]);
      const float* source = in + i + offsets[tap];
      a = hn::MulAdd(weight, load(source), a);
      b = hn::MulAdd(weight, load(source + kLanes), b);
      c = hn::MulAdd(weight, load(source + 2 * kLanes), c);
      d = hn::MulAdd(weight, load(source + 3 * kLanes), d);
    }
    store(a, out + i);
    store(b, out + i + kLanes);
    store(c, out + i + 2 * kLanes);
    store(d, out + i + 3 * kLanes);
  }
}

float peak(std::span<const float> numbers, float floor) {
  Vector most = all(0);
  for (int64_t i = 0; i < std::ssize(numbers); i += kLanes) {
    const Vector x = load(numbers.data(), i, std::ssize(numbers), 0);
    const auto counts = hn::And(hn::Gt(x, all(floor)), hn::Lt(x, all(INFINITY)));
    most = hn::Max(most, hn::IfThenElseZero(counts, hn::Abs(x)));
  }
  return hn::GetLane(hn::MaxOfLanes(Tag(), most));
}

void largest(const float* in, std::span<const int64_t> offsets, float* out, int64_t count) {
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    Vector a = all(-INFINITY);
    Vector b = a;
    for (const int64_t offset : offsets) {
      a = larger(load(in + i + offset), a);
      b = larger(load(in + i + offset + kLanes), b);
    }
    store(a, out + i);
    store(b, out + i + kLanes);
  }
}

void accumulate(std::span<const float* const, 4> lines, std::span<const float, 4> factors,
                float* sums, int64_t count) {
  const std::array in{lines[0], lines[1], lines[2], lines[3]};
  const std::array by{factors[0], factors[1], factors[2], factors[3]};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector sum = load(sums + i);
    for (size_t t = 0; t < in.size(); ++t) sum = hn::MulAdd(all(by[t]), load(in[t] + i), sum);
    store(sum, sums + i);
  }
  if (i == count) return;
  Vector sum = load(sums + i);
  for (size_t t = 0; t < in.size(); ++t)
    sum = hn::MulAdd(all(by[t]), load(in[t], i, count, 0), sum);
  store(sum, sums + i);
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {

HWY_EXPORT(softmax);
HWY_EXPORT(standardise);
HWY_EXPORT(add_float_dots);
HWY_EXPORT(add_half_dots);
HWY_EXPORT(accumulate);
HWY_EXPORT(weighted_sum);
HWY_EXPORT(largest);
HWY_EXPORT(peak);

float peak(std::span<const float> numbers, float floor) {
  return HWY_DYNAMIC_DISPATCH(peak)(numbers, floor);
}

void softmax(const float* in, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(softmax)(in, out, count);
}

void standardise(const float* in, float* out, int64_t count, double epsilon, bool centres) {
  HWY_DYNAMIC_DISPATCH(standardise)(in, out, count, epsilon, centres);
}

void add_dots(const float* x, const std::array<const float*, 4>& lines, int64_t count,
              float* sums) {
  HWY_DYNAMIC_DISPATCH(add_float_dots)(x, lines, count, sums);
}

void add_dots(const float* x, const std::array<const uint16_t*, 4>& lines, int64_t count,
              float* sums) {
  HWY_DYNAMIC_DISPATCH(add_half_dots)(x, lines, count, sums);
}

void accumulate(std::span<const float* const, 4> lines, std::span<const float, 4> factors,
                float* sums, int64_t count) {
  HWY_DYNAMIC_DISPATCH(accumulate)(lines, factors, sums, count);
}

void weighted_sum(const float* in, std::span<const int64_t> offsets, const float* weights,
                  float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(weighted_sum)(in, offsets, weights, out, count);
}

void largest(const float* in, std::span<const int64_t> offsets, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(largest)(in, offsets, out, count);
}

}  // namespace pippin::simd
#endif
