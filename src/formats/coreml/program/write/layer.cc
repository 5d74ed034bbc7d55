// Convolutions, pools, products, norms and recurrent layers.
#include <array>
#include <cstring>

#include "base/lists.h"
#include "formats/coreml/program/write/table.h"
#include "formats/coreml/program/write/write.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "ops/remedies.h"
#include "ops/transformer.h"

namespace pippin::coreml {
namespace {

Values in_fp32(const Node& node) { return computed_in(DType::kFloat32, node); }

/// MIL lists the pads axis by axis.
Arguments window(const Ints& strides, const Ints& pads) {
  Ints pairs;
  for (size_t i = 0; i < strides.size(); ++i)
    pairs = chain(pairs, {pads[i], pads[strides.size() + i]});
  return {
      {"strides", strides}, {"pad_type", all_equal(pads, 0) ? "valid" : "custom"}, {"pad", pairs}};
}

template <class Convolution>
Arguments convolution(const Convolution& op, const Node& node) {
  const Arguments own{{"x", node.input(0)},
                      {"weight", node.input(1)},
                      {"bias", node.input(2)},
                      {"dilations", op.dilations},
                      {"groups", op.groups}};
  return chain(own, window(op.strides, op.pads));
}

Legality check(const Conv& op, const Node& node, int /*spec*/) {
  if (is_cast_weight(node.input(1)))
    return Objection{"a cast makes the weights no longer constant", without_weight_casts};
  const bool takes_any_weights =
      op.strides.size() < 3 && all_equal(op.dilations, 1) && node.input(1).type().is_static();
  return needs(has_fixed_inputs(node, takes_any_weights ? 2 : 1),
               "Core ML needs these weights to be constant");
}

void write(Emitter& out, const Conv& op, const Node& node) {
  out.emit("conv", convolution(op, node), node);
}

Legality check(const ConvTranspose& op, const Node& node, int /*spec*/) {
  const int64_t spatial = std::ssize(op.strides);
  const bool even =
      sublist(op.pads, 0, spatial) == sublist(op.pads, spatial) && sorted(op.pads).front() >= 0;
  return needs(even && has_fixed_inputs(node, 1),
               "Core ML needs constant weights, and equal pads on both sides");
}

void write(Emitter& out, const ConvTranspose& op, const Node& node) {
  Arguments arguments = convolution(op, node);
  if (node.output().type().is_static())
    arguments.emplace_back("output_shape", to_ints(node.output().shape()));
  out.emit("conv_transpose", arguments, node);
}

Legality check(const Pool& op, const Node& node, int /*spec*/) {
  const DType dtype = node.input(0).dtype();
  if (!is_float(dtype)) {
    const bool exact_as_float = op.kind == Pool::Kind::kMax && holds_all_of(DType::kFloat32, dtype);
    return Objection{"Core ML pools only floats", exact_as_float ? Rule(in_fp32) : Rule()};
  }
  bool fits = all_equal(op.dilations, 1);
  for (size_t i = 0; i < op.pads.size(); ++i)
    fits = fits && op.pads[i] < op.kernel[i % op.kernel.size()];
  return needs(fits, "Core ML's pools have no dilation, and pads smaller than the window");
}

void write(Emitter& out, const Pool& op, const Node& node) {
  const Arguments own{{"x", node.input(0)}, {"kernel_sizes", op.kernel}, {"ceil_mode", false}};
  const Arguments arguments = chain(own, window(op.strides, op.pads));
  if (op.kind == Pool::Kind::kMax) return out.emit("max_pool", arguments, node);
  out.emit("avg_pool", chain(arguments, {{"exclude_padding_from_average", !op.count_pads}}), node);
}

void write(Emitter& out, const MatMul& op, const Node& node) {
  out.emit("matmul",
           {{"x", node.input(0)},
            {"y", node.input(1)},
            {"transpose_x", op.transpose_a},
            {"transpose_y", op.transpose_b}},
           node);
}

Legality check(const Linear& /*op*/, const Node& node, int /*spec*/) {
  return needs(has_fixed_inputs(node, 1), "Core ML needs these weights to be constant");
}

void write(Emitter& out, const Linear& /*op*/, const Node& node) {
  const Value weight = node.input(1);
  const Argument bias = node.input(2)
                            ? Argument("bias", node.input(2))
                            : Argument("bias", out.zeros(weight.dtype(), weight.dim(0).value()));
  out.emit("linear", {{"x", node.input(0)}, {"weight", weight}, bias}, node);
}

void write(Emitter& out, const Softmax& op, const Node& node) {
  out.emit("softmax", {{"x", node.input(0)}, {"axis", op.axis}}, node);
}

/// One that rounds to zero would no longer keep a division from failing.
Argument epsilon(double value, Value like) {
  constexpr double kSmallestHalf = 0x1p-24;
  const bool vanishes = like.dtype() == DType::kFloat16 && 0 < value && value < kSmallestHalf;
  return {"epsilon", real(vanishes ? kSmallestHalf : value, like)};
}

Legality check(const LayerNorm& /*op*/, const Node& node, int /*spec*/) {
  return needs(has_fixed_inputs(node, 1), "Core ML needs a constant scale and shift");
}

void write(Emitter& out, const LayerNorm& op, const Node& node) {
  const Value x = node.input(0);
  out.emit("layer_norm",
           {{"x", x},
            {"axes", iota(op.axis, x.rank())},
            {"gamma", node.input(1)},
            {"beta", node.input(2)},
            epsilon(op.epsilon, x)},
           node);
}

template <class Norm>
Legality check_channel_norm(const Norm& /*op*/, const Node& node, int /*spec*/) {
  const int64_t rank = node.input(0).rank();
  return needs((rank == 3 || rank == 4) && has_fixed_inputs(node, 1),
               "Core ML needs rank 3 or 4, and constant parameters");
}

void write(Emitter& out, const InstanceNorm& op, const Node& node) {
  const Value x = node.input(0);
  out.emit("instance_norm",
           {{"x", x}, {"gamma", node.input(1)}, {"beta", node.input(2)}, epsilon(op.epsilon, x)},
           node);
}

void write(Emitter& out, const BatchNorm& op, const Node& node) {
  const Value x = node.input(0);
  out.emit("batch_norm",
           {{"x", x},
            {"mean", node.input(1)},
            {"variance", node.input(2)},
            {"gamma", node.input(3)},
            {"beta", node.input(4)},
            epsilon(op.epsilon, x)},
           node);
}

Legality check(const Lrn& op, const Node& node, int /*spec*/) {
  return needs(node.input(0).rank() == 4 && op.size % 2 == 1,
               "Core ML needs rank 4 and an odd size");
}

void write(Emitter& out, const Lrn& op, const Node& node) {
  const Value x = node.input(0);
  out.emit("local_response_norm",
           {{"x", x},
            {"size", op.size},
            {"alpha", real(op.alpha, x)},
            {"beta", real(op.beta, x)},
            {"k", real(op.bias, x)}},
           node);
}

Legality check_rms_norm(const Node& /*node*/, int /*spec*/) {
  const auto by_layer_norm = [](const Node& node) {
    return Values{node.as<RmsNorm>()->by_layer_norm(node.input(0), node.input(1))};
  };
  return Objection{"Core ML has no RMS norm", by_layer_norm};
}

template <class T>
Legality needs_ios18(const T& /*op*/, const Node& /*node*/, int spec) {
  return needs(spec >= kIos18, "the op needs ios18");
}

/// Any other form is spelled out. Once its precision is settled, `fuse_attention` finds the plain
/// attention within it.
Legality check(const Attention& op, const Node& node, int spec) {
  const Value mask = node.input(3);
  if (spec < kIos18) return Objection{"the op needs ios18"};
  if (op != Attention{} || node.input(0).dim(-3) != node.input(1).dim(-3))
    return Objection{"Core ML has only plain attention"};
  constexpr int64_t kDeepestHead = 256;
  if (std::max(node.input(0).dim(-1).highest(), node.input(2).dim(-1).highest()) > kDeepestHead)
    return Objection{"Core ML's attention is reported to crash with deep heads"};
  if (mask && has_large_attention_batch(node.output().type()))
    return Objection{"the GPU is reported to get masked attention wrong in a large batch"};
  return needs(!mask || (is_float(mask.dtype()) && mask.type().is_static()),
               "Core ML's attention is dependable only with a mask of numbers in a fixed shape");
}

void write(Emitter& out, const Attention& /*op*/, const Node& node) {
  out.emit("scaled_dot_product_attention",
           {{"query", node.input(0)},
            {"key", node.input(1)},
            {"value", node.input(2)},
            {"attn_mask", node.input(3)}},
           node);
}

void write(Emitter& out, const SliceUpdate& /*op*/, const Node& node) {
  const int64_t rank = node.input(0).rank();
  const std::vector<bool> none(rank, false);
  out.emit("slice_update",
           {{"x", node.input(0)},
            {"update", node.input(1)},
            {"begin", node.input(2)},
            {"end", node.input(3)},
            {"stride", Ints(rank, 1)},
            {"begin_mask", none},
            {"end_mask", none},
            {"squeeze_mask", none}},
           node);
}

constexpr std::array kGateFunctions = {"sigmoid", "tanh", "relu"};

Legality check(const Recurrent& op, const Node& node, int spec) {
  using enum Recurrent::Input;
  const auto is_constant = [&](Recurrent::Input index) {
    return !node.input(index) || node.input(index).constant() != nullptr;
  };
  const bool is_plain = op.kind == Recurrent::Kind::kLstm && op.clip <= 0 && op.cell_clip <= 0 &&
                        !op.couple_forget &&
                        std::max({op.gate, op.candidate, op.output}) <= Recurrent::Function::kRelu;
  if (!is_plain || node.input(kLengths)) return Objection{"Core ML has no such recurrent layer"};
  if (!is_constant(kWeights) || !is_constant(kRecurrence) || !is_constant(kBias) ||
      !is_constant(kPeephole)) {
    return Objection{"Core ML needs these weights to be constant"};
  }
  if (op.reverse) return Objection{"a reversed LSTM gives its steps in reverse too", run_forwards};
  if (!node.input(kInitialH) || !node.input(kInitialC))
    return Objection{"Core ML needs the initial state", with_initial_states};
  return needs(spec >= kIos17 || node.input(kX).dtype() != DType::kFloat16,
               "an fp16 LSTM needs ios17", in_fp32);
}

/// MIL's gates are input, forget, output, cell.
Constant with_last_gates_swapped(const Constant& gates) {
  const auto swapped = [gates] {
    Tensor copy = Tensor::from_bytes(gates.dtype(), gates.shape(), gates.load().bytes());
    const std::span<std::byte> half = copy.mutable_bytes().last(copy.bytes().size() / 2);
    std::rotate(half.begin(), half.begin() + std::ssize(half) / 2, half.end());
    return copy;
  };
  return Constant::deferred(gates.dtype(), gates.shape(), swapped);
}

void write(Emitter& out, const Recurrent& op, const Node& node) {
  using enum Recurrent::Input;
  const auto name_of = [](Recurrent::Function function) {
    return kGateFunctions.at(static_cast<size_t>(function));
  };
  Arguments arguments{{"x", node.input(kX)},
                      {"initial_h", node.input(kInitialH)},
                      {"initial_c", node.input(kInitialC)},
                      {"weight_ih", with_last_gates_swapped(*node.input(kWeights).constant())},
                      {"weight_hh", with_last_gates_swapped(*node.input(kRecurrence).constant())},
                      {"peephole", node.input(kPeephole)},
                      {"direction", "forward"},
                      {"output_sequence", true},
                      {"recurrent_activation", name_of(op.gate)},
                      {"cell_activation", name_of(op.candidate)},
                      {"activation", name_of(op.output)}};
  if (node.input(kBias))
    arguments.emplace_back("bias", with_last_gates_swapped(*node.input(kBias).constant()));
  out.emit("lstm", arguments, node);
}

}  // namespace

Lowerings layer_lowerings() {
  return {
      lowering<Conv, check, write>(Takes::kFloats),
      lowering<ConvTranspose, check, write>(Takes::kFloats),
      lowering<Pool, check, write>(Takes::kNumbers),
      lowering<MatMul, write>(Takes::kNumbers),
      lowering<Linear, check, write>(Takes::kFloats),
      lowering<Softmax, write>(Takes::kFloats),
      lowering<LayerNorm, check, write>(Takes::kFloats),
      lowering<InstanceNorm, check_channel_norm, write>(Takes::kFloats),
      lowering<BatchNorm, check_channel_norm, write>(Takes::kFloats),
      lowering<Lrn, check, write>(Takes::kFloats),
      {&kOpInfo<RmsNorm>, Takes::kFloats, check_rms_norm, nullptr},
      lowering<Attention, check, write>(Takes::kFloats),
      lowering<SliceUpdate, needs_ios18, write>(Takes::kAnything),
      lowering<Recurrent, check, write>(Takes::kFloats),
  };
}

}  // namespace pippin::coreml
