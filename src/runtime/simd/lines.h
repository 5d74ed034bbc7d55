// Loops over a line of floats, on the widest vectors that the processor has. Their last digits
// depend on that processor, so folding uses nothing in this folder.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace pippin::simd {

/// In these two, `in` and `out` have slack.
void softmax(const float* in, float* out, int64_t count);
/// (in - mean) / sqrt(variance + epsilon). Unless it `centres`, the mean is taken for zero.
void standardise(const float* in, float* out, int64_t count, double epsilon, bool centres);

/// The largest magnitude among the finite numbers above `floor`, or else 0.
float peak(std::span<const float> numbers, float floor);

/// sums[t] += the dot product of x and lines[t], which are fp32 or fp16. Both give the same bits.
void add_dots(const float* x, const std::array<const float*, 4>& lines, int64_t count, float* sums);
void add_dots(const float* x, const std::array<const uint16_t*, 4>& lines, int64_t count,
              float* sums);

/// sums += the sum over t of factors[t] * lines[t]. `sums` has slack.
void accumulate(std::span<const float* const, 4> lines, std::span<const float, 4> factors,
                float* sums, int64_t count);

/// The next two read and write up to this many elements past `count`.
inline constexpr int64_t kOverrun = 64;

/// out[i] = the sum over t of weights[t] * in[i + offsets[t]]
void weighted_sum(const float* in, std::span<const int64_t> offsets, const float* weights,
                  float* out, int64_t count);
/// out[i] = the largest in[i + offsets[t]]. NaN wins.
void largest(const float* in, std::span<const int64_t> offsets, float* out, int64_t count);

}  // namespace pippin::simd
