// The inner loops of fp32 kernels, on the widest vectors that the processor has. Their last digits
// depend on that processor, so folding does not use them.
#pragma once

#include <cstdint>
#include <span>

namespace pippin::simd {

enum class Function : uint8_t { kExp, kErf, kTanh, kSigmoid, kSilu, kGelu, kGeluTanh };

void map(Function function, const float* in, float* out, int64_t count);

void softmax(const float* in, float* out, int64_t count);

/// (in - mean) / sqrt(variance + epsilon)
void standardise(const float* in, float* out, int64_t count, float epsilon);

/// `weighted_sum` reads and writes up to this many elements past `count`.
inline constexpr int64_t kOverrun = 256;

/// out[i] = start + the sum over t of weights[t] * in[i + offsets[t]]
void weighted_sum(const float* in, std::span<const int64_t> offsets, const float* weights,
                  float start, float* out, int64_t count);

}  // namespace pippin::simd
