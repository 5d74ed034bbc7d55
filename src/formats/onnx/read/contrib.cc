// Small ops of onnxruntime's own that belong to no family of the standard.
#include "base/lists.h"
#include "formats/onnx/read/table.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results expand_dims(OnnxNode& n) { return unsqueeze(n[0], n.scalar(1).ints("the axis")); }

Results unfold(OnnxNode& n) {
  Builder& b = n.builder();
  const int64_t axis = n.axis(-1, "dim");
  const int64_t size = n.integer("size");
  const int64_t step = n.integer("step", 1);
  require(size > 0 && step > 0, "the size and the step must be positive");
  const Value starts = arange(b, floor_div(n[0].dim(axis) - size, step) + 1) * step;
  const Value indices = unsqueeze(starts, {1}) + arange(b, size);
  return move_axis(gather_in_range(n[0], indices, axis), axis + 1, -1);
}

Results crop_and_resize_op(OnnxNode& n) {
  using enum Resize::Mode;
  const auto mode =
      n.choice<Resize::Mode>("mode", "bilinear", {{"bilinear", kLinear}, {"nearest", kNearest}});
  const Value crops = crop_and_resize(move_axis(n[0], 1, -1), n[1], n[2], n[3].ints("crop_size"),
                                      mode, n.real("extrapolation_value", 0));
  return move_axis(crops, -1, 1);
}

Results gated_add(OnnxNode& n) {
  n.decline(3, "gate_weight");
  return n[0] + n[1] * n[2];
}

Results scaled_silu(OnnxNode& n) {
  const Value factor = n.builder().scalar(n.real("alpha", 1), n[0].dtype());
  return unary(Unary::Kind::kSilu, n[0] * (n[1] ? cast(n.scalar(1), n[0].dtype()) : factor));
}

/// The first input as [..., branches, width], in at least fp32.
Value branches_of(OnnxNode& n) {
  const int64_t count = n.integer("num_branches", 0);
  const Value x = widened(n[0]);
  return count == 0 ? x : split_axis(x, -1, {count, floor_div(x.dim(-1), count)});
}

/// Gates for each branch or for each element, so that they broadcast to `branches`.
Value gates_for(Value branches, Value gates) {
  if (gates.rank() == branches.rank()) return widened(gates);
  const Dim& count = branches.dim(-2);
  return split_axis(widened(gates), -1, {count, floor_div(gates.dim(-1), count)});
}

Results branchwise_rms_norm(OnnxNode& n) {
  const Value x = branches_of(n);
  Value y = rms_norm(x, {-1}, n.real("epsilon", 1e-5));
  if (n[1]) y = y * reshape(widened(n[1]), {-1, x.dim(-1)});
  return cast(reshape(y, n[0].shape()), n[0].dtype());
}

Results pre_mix(OnnxNode& n) {
  const Value x = branches_of(n);
  const Value sum = reduce_sum(x * gates_for(x, n[1]), {-2});
  return cast(sum * n.real("reduction_scale", 1), n[0].dtype());
}

Results post_mix(OnnxNode& n) {
  const Value x = branches_of(n);
  const Value mixed = n[3] ? n.builder().add(MatMul{.transpose_a = true}, widened(n[3]), x) : x;
  const Value y = mixed + gates_for(x, n[2]) * unsqueeze(widened(n[1]), {-2});
  return cast(reshape(y, n[0].shape()), n[0].dtype());
}

Results engram_gate(OnnxNode& n) {
  const double epsilon = n.real("epsilon", 1e-5);
  const auto normed = [&](Value x, Value scale) {
    return rms_norm(widened(x), {-1}, epsilon) * widened(scale);
  };
  const Value products = normed(n[0], n[3]) * normed(n[1], n[4]);
  const Value width = size_value(n.builder(), n[0].dim(-1), products.dtype());
  const Value dot = reduce_sum(products, {-1}, kKeepDims) * rsqrt(width);
  const Value gate = sigmoid(sign(dot) * sqrt(maximum(abs(dot), 1e-6)));
  const Value y = gate * unsqueeze(widened(n[2]), {-2});
  return {cast(y, n[0].dtype()), n[5] ? cast(normed(y, n[5]), n[0].dtype()) : Value()};
}

Results unique_unsorted(OnnxNode& n) {
  require_rank(n[0], 1, "its input");
  const Values found = n.builder().add_node(UniqueRows{.sorted = false}, {unsqueeze(n[0], {1})});
  return {gather_in_range(n[0], found[0], 0), found[1], found[2]};
}

Results gemm_fast_gelu(OnnxNode& n) {
  return unary(Unary::Kind::kGeluTanh, add_if_given(matmul(n[0], n[1]), n[2]));
}

/// Its inputs are the angles, then the queries and the keys, each beside its half-turned twin.
Results gemma_rotary_embedding(OnnxNode& n) {
  const Value angles = unsqueeze(n[0], {1});
  const Value cosines = cast(cos(angles), n[1].dtype());
  const Value sines = cast(sin(angles), n[1].dtype());
  return {n[1] * cosines + n[2] * sines, n[3] * cosines + n[4] * sines};
}

Results gated_relative_position_bias(OnnxNode& n) {
  n.decline(6, "token_offset");
  require_rank(n[0], 3, "queries");
  const Value queries = split_axis(n[0] + n[1], 2, {n.integer("num_heads"), n[3].dim(0)});
  const Value projected = matmul(swap_axes(queries, 1, 2), n[3]) + n[4];
  const Value halves = split_axis(projected, 3, {2, floor_div(n[3].dim(1), 2)});
  const Values gates = split_evenly(sigmoid(reduce_sum(halves, {4})), 3, 2);
  return (gates[0] * (gates[1] * n[5] - 1) + 2) * n[2];
}

}  // namespace

Importers contrib_importers() {
  return {
      {"com.microsoft.BranchwiseRMSNorm", 1, branchwise_rms_norm},
      {"com.microsoft.CropAndResize", 1, crop_and_resize_op},
      {"com.microsoft.EngramGate", 1, engram_gate},
      {"com.microsoft.ExpandDims", 1, expand_dims},
      {"com.microsoft.GatedAdd", 1, gated_add},
      {"com.microsoft.GatedRelativePositionBias", 1, gated_relative_position_bias},
      {"com.microsoft.GemmFastGelu", 1, gemm_fast_gelu},
      {"com.microsoft.GemmaRotaryEmbedding", 1, gemma_rotary_embedding},
      {"com.microsoft.HyperConnectionPostMix", 1, post_mix},
      {"com.microsoft.HyperConnectionPreMix", 1, pre_mix},
      {"com.microsoft.ScaledSiLU", 1, scaled_silu},
      {"com.microsoft.UnfoldTensor", 1, unfold},
      {"com.microsoft.Unique", 1, unique_unsorted},
  };
}

}  // namespace pippin::onnx
