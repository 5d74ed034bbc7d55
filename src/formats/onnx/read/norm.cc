#include "ops/norm.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"

namespace pippin::onnx {
namespace {

Value hardmax(Value x, int64_t axis) {
  return cast(one_hot(arg_max(x, axis), size_value(x.builder(), x.dim(axis)), axis), x.dtype());
}

Value over_flattened(Value (*function)(Value, int64_t), Value x, int64_t axis) {
  axis = resolve_axis(axis, x.rank());
  if (product(sublist(x.shape(), axis + 1)) == 1) return function(x, axis);
  return reshape(function(merge_axes(x, axis, x.rank()), axis), x.shape());
}

// Before opset 13, all the axes from `axis` on are normalised together.
template <Value (*kFunction)(Value, int64_t)>
Results softmax_1(OnnxNode& n) {
  return over_flattened(kFunction, n[0], n.integer("axis", n[0].rank() > 1 ? 1 : 0));
}

template <Value (*kFunction)(Value, int64_t)>
Results softmax_13(OnnxNode& n) {
  return kFunction(n[0], n.axis(-1));
}

Results batch_norm(OnnxNode& n) {
  n.ignore({"is_test", "spatial"});  // The parameters' shapes tell what `spatial` does.
  const Value x = n[0].rank() == 1 ? unsqueeze(n[0], {1}) : n[0];
  const BatchNorm op{n.real("epsilon", 1e-5)};
  const double momentum = n.real("momentum", 0.9);
  const auto parameter = [&](size_t i) { return flatten(cast(n[i], x.dtype())); };
  if (!n.flag("training_mode")) {
    const Value channels = n[1].rank() > 1 ? merge_axes(x, 1, 1 + n[1].rank()) : x;
    const Value y =
        n.builder().add(op, channels, parameter(3), parameter(4), parameter(1), parameter(2));
    return reshape(y, n[0].shape());
  }
  const Ints axes = other_axes({1}, x.rank());
  const Value mean = reduce_mean(x, axes);
  const Value variance = reduce_mean(square(x - along(mean, 1, x.rank())), axes);
  const auto running = [&](Value old, Value now) {
    return old * momentum + cast(now, old.dtype()) * (1 - momentum);
  };
  const Value y = n.builder().add(op, x, mean, variance, parameter(1), parameter(2));
  return {reshape(y, n[0].shape()), running(n[3], mean), running(n[4], variance)};
}

Results instance_norm(OnnxNode& n) {
  return n.builder().add(InstanceNorm{n.real("epsilon", 1e-5)}, n[0], n[1], n[2]);
}

/// Standardises each group of channels, then scales and shifts each channel.
Value group_norm_of(Value x, int64_t groups, double epsilon, Value gamma, Value beta) {
  const Value grouped =
      reshape(x, {x.dim(0), groups, floor_div(product(sublist(x.shape(), 1)), groups)});
  const Value y = reshape(layer_norm(grouped, 2, epsilon), x.shape());
  return y * along(cast(gamma, x.dtype()), 1, x.rank()) + along(cast(beta, x.dtype()), 1, x.rank());
}

Results group_norm(OnnxNode& n) {
  n.ignore({"stash_type"});
  const int64_t groups = n.integer("num_groups");
  // Before opset 21 the parameters have one entry a group.
  const Dim spread = floor_div(n[0].dim(1), n[1].dim(0));
  return group_norm_of(n[0], groups, n.real("epsilon", 1e-5), repeat_each(n[1], 0, spread),
                       repeat_each(n[2], 0, spread));
}

int64_t channel_axis(OnnxNode& n) { return n.flag("channels_last", true) ? -1 : 1; }

Value activated_group_norm(OnnxNode& n, Value x) {
  const Value y = group_norm_of(move_axis(x, channel_axis(n), 1), n.integer("groups"),
                                n.real("epsilon", 1e-5), n[1], n[2]);
  return move_axis(n.flag("activation") ? unary(Unary::Kind::kSilu, y) : y, 1, channel_axis(n));
}

Results fused_group_norm(OnnxNode& n) { return activated_group_norm(n, n[0]); }

Results skip_group_norm(OnnxNode& n) {
  require_rank(n[0], 4, "its input");
  const bool is_last = channel_axis(n) == -1;
  const Value skip = n[3].rank() == 2 ? unsqueeze(n[3], is_last ? Ints{1, 2} : Ints{2, 3}) : n[3];
  const Value sum = add_if_given(n[0] + skip, along(n[4], is_last ? 3 : 1, 4));
  return {activated_group_norm(n, sum), sum};
}

Results layer_norm_op(OnnxNode& n) {
  const Value x = n[0];
  const int64_t axis = n.axis(-1);
  const double epsilon = n.real("epsilon", 1e-5);
  const DType stash = n.dtype("stash_type", DType::kFloat32);
  const Value y = layer_norm(x, axis, epsilon, n[1], n[2]);
  if (!n.wants(1) && !n.wants(2)) return y;
  const Ints axes = iota(axis, x.rank());
  const Value mean = reduce_mean(cast(x, stash), axes, kKeepDims);
  return {y, mean, rsqrt(reduce_mean(square(cast(x, stash) - mean), axes, kKeepDims) + epsilon)};
}

/// The squares are taken in at least fp32, where they cannot overflow.
Value scaled_rms_norm(Value x, int64_t axis, double epsilon, Value gamma) {
  if (axis == x.rank() - 1 && gamma.type() == Type(x.dtype(), {x.dim(-1)}))
    return x.builder().add(RmsNorm{epsilon}, x, gamma);
  const Value wide = widened(x);
  return cast(rms_norm(wide, iota(axis, x.rank()), epsilon), gamma.dtype()) * gamma;
}

Results rms_norm_op(OnnxNode& n) {
  n.ignore({"stash_type"});
  return scaled_rms_norm(n[0], n.axis(-1), n.real("epsilon", 1e-5), n[1]);
}

Results skip_layer_norm(OnnxNode& n) {
  const Value sum = add_if_given(n[0] + n[1], n[4]);
  return {layer_norm(sum, -1, n.real("epsilon", 1e-12), n[2], n[3]), {}, {}, sum};
}

Results skip_rms_norm(OnnxNode& n) {
  const Value sum = add_if_given(n[0] + n[1], n[3]);
  return {scaled_rms_norm(sum, sum.rank() - 1, n.real("epsilon", 1e-12), n[2]), {}, {}, sum};
}

Results embed_layer_norm(OnnxNode& n) {
  Builder& b = n.builder();
  n.ignore({"mask_index_type"});
  const Value ids = n[0];
  const Value positions = n[8] ? n[8] : arange(b, ids.dim(1));
  Value sum = gather_in_range(n[2], ids, 0) + gather_in_range(n[3], positions, 0);
  if (n[1]) sum = sum + gather_in_range(n[4], n[1], 0);
  const Value lengths = n[7] ? reduce_sum(cast(equal(n[7], 1), DType::kInt32), {1})
                             : full(b, {ids.dim(0)}, 0, DType::kInt32);
  return {layer_norm(sum, -1, n.real("epsilon", 1e-12), n[5], n[6]), lengths, sum};
}

Results lp_norm(OnnxNode& n) {
  const int64_t p = n.integer("p", 2);
  require(p == 1 || p == 2, "p is {}, not 1 or 2", p);
  const Value norm =
      reduce(p == 1 ? Reduce::Kind::kL1 : Reduce::Kind::kL2, n[0], {n.axis(-1)}, kKeepDims);
  return n[0] / select(equal(norm, 0), 1, norm);
}

Results mean_variance_norm_9(OnnxNode& n) {
  const Value x = widened(n[0]);
  Ints axes = n.ints("axes", Ints{0, 2, 3});
  if (axes.empty()) axes = iota(0, x.rank());
  const Value centred = x - reduce_mean(x, axes, kKeepDims);
  const Value deviation = sqrt(reduce_mean(square(centred), axes, kKeepDims));
  return cast(centred / (deviation + n.real("epsilon", 1e-9)), n[0].dtype());
}

Results mean_variance_norm_1(OnnxNode& n) {
  const Ints axes = n.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  if (n.flag("normalize_variance", true)) return standardise(n[0], axes, 0);
  return n[0] - reduce_mean(n[0], axes, kKeepDims);
}

Results lrn(OnnxNode& n) {
  const Lrn op{n.integer("size"), n.real("alpha", 1e-4), n.real("beta", 0.75), n.real("bias", 1)};
  return n.builder().add(op, n[0]);
}

}  // namespace

Value flattened_softmax(Value x, int64_t axis) { return over_flattened(softmax, x, axis); }

Importers norm_importers() {
  return {
      {"BatchNormalization", 1, batch_norm},
      {"GroupNormalization", 18, group_norm},
      {"Hardmax", 1, softmax_1<hardmax>},
      {"Hardmax", 13, softmax_13<hardmax>},
      {"InstanceNormalization", 1, instance_norm},
      {"LRN", 1, lrn},
      {"LayerNormalization", 1, layer_norm_op},
      {"LogSoftmax", 1, softmax_1<log_softmax>},
      {"LogSoftmax", 13, softmax_13<log_softmax>},
      {"LpNormalization", 1, lp_norm},
      {"MeanVarianceNormalization", 1, mean_variance_norm_1},
      {"MeanVarianceNormalization", 9, mean_variance_norm_9},
      {"RMSNormalization", 23, rms_norm_op},
      {"SimplifiedLayerNormalization", 1, rms_norm_op},
      {"Softmax", 1, softmax_1<softmax>},
      {"Softmax", 13, softmax_13<softmax>},
      {"com.microsoft.EmbedLayerNormalization", 1, embed_layer_norm},
      {"com.microsoft.GroupNorm", 1, fused_group_norm},
      {"com.microsoft.SkipGroupNorm", 1, skip_group_norm},
      {"com.microsoft.SkipLayerNormalization", 1, skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skip_rms_norm},
  };
}

}  // namespace pippin::onnx
