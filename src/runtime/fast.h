// Kernels for fp32 and fp16 on vector instructions. They read their inputs as they are stored, and
// hand their results to an outlet, which does the elementwise work that follows.
#pragma once

#include "ir/graph.h"
#include "runtime/simd/packed.h"

namespace pippin {

struct FastCall {
  std::span<const simd::Floats* const> inputs;  ///< Null where one is left out.
  Tensor& result;                               ///< It is not empty.
  /// Its first stage only rounds, as the kernel's own node does, unless that is elementwise.
  std::span<const simd::Stage> tail;

  /// Absent if the input is left out.
  const simd::Floats& operator[](size_t index) const;
  const Shape& shape() const { return result.shape(); }
  /// A stage that meets runs of `inner` results with the elements of an optional input in turn.
  simd::Stage with_input(simd::Function function, size_t index, int64_t inner = 1) const;
  /// It takes the results through the kernel's `own` stages first.
  simd::Outlet outlet(std::initializer_list<simd::Stage> own = {}) const;
  simd::BoundedOutlet bounded_outlet() const;
};

/// Returns false, before it writes anything, if it leaves these inputs to the op's plain kernel.
using FastKernel = bool (*)(const Op& op, const FastCall& call);

inline bool is_fp32_or_fp16(Value value) {
  return value.type().is_tensor() &&
         (value.dtype() == DType::kFloat32 || value.dtype() == DType::kFloat16);
}

inline bool is_byte(Value value) {
  return value.type().is_tensor() &&
         (value.dtype() == DType::kInt8 || value.dtype() == DType::kUInt8);
}

/// Null if the node has none.
FastKernel fast_kernel_for(const Node& node);

/// The first input as it is, for the outlet to work on.
bool fast_copy(const Op& op, const FastCall& call);
/// Of whole rows.
bool fast_gather(const Op& op, const FastCall& call);
bool fast_linear(const Op& op, const FastCall& call);
bool fast_matmul(const Op& op, const FastCall& call);
bool fast_attention(const Op& op, const FastCall& call);
bool fast_conv(const Op& op, const FastCall& call);
bool fast_max_pool(const Op& op, const FastCall& call);
bool fast_packed_layer(const Op& op, const FastCall& call);
bool fast_channels_last_pool(const Op& op, const FastCall& call);
bool fast_interpolate(const Op& op, const FastCall& call);
bool fast_softmax(const Op& op, const FastCall& call);
bool fast_layer_norm(const Op& op, const FastCall& call);
bool fast_rms_norm(const Op& op, const FastCall& call);

/// Whether the result has the first input's shape, and may take its place in memory.
inline bool keeps_shape(FastKernel kernel) {
  return kernel == fast_copy || kernel == fast_softmax || kernel == fast_layer_norm ||
         kernel == fast_rms_norm;
}

}  // namespace pippin
