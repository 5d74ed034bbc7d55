// Convolution, pooling, matrix products, normalisation and recurrent layers.
#include <cmath>

#include "base/choice.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/program/read/operation.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/recurrent.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

enum class PadType { kValid, kCustom, kSame, kSameLower };

PadType pad_type(const Operation& op) {
  using enum PadType;
  op.ignore("pad");  // Only the custom type has a use for it.
  return choose<PadType>(
      "pad_type", op.text("pad_type", "valid"),
      {{"valid", kValid}, {"custom", kCustom}, {"same", kSame}, {"same_lower", kSameLower}});
}

struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
};

Window window(const Operation& op, Value x, const Ints& kernel) {
  const Ints ones(kernel.size(), 1);
  Window w{kernel, op.ints("strides", ones), op.ints("dilations", ones)};
  require(x.rank() >= 3 && x.rank() == std::ssize(kernel) + 2 &&
              w.strides.size() == kernel.size() && w.dilations.size() == kernel.size(),
          "a kernel {} with strides {} and dilations {} does not suit {}", kernel, w.strides,
          w.dilations, x.type());
  return w;
}

/// MIL gives before and after for each axis in turn.
Dims explicit_pads(const Operation& op, size_t axes) {
  Dims pads(2 * axes);
  if (pad_type(op) != PadType::kCustom) return pads;
  const Ints given = op.ints("pad", Ints(2 * axes));
  require(given.size() == 2 * axes, "expects {} pads, got {}", 2 * axes, given);
  for (size_t i = 0; i < axes; ++i) {
    pads[i] = given[2 * i];
    pads[axes + i] = given[2 * i + 1];
  }
  return pads;
}

Dims pads_of(const Operation& op, Value x, const Window& w) {
  const PadType type = pad_type(op);
  if (type < PadType::kSame) return explicit_pads(op, w.kernel.size());
  const SamePadding side =
      type == PadType::kSame ? SamePadding::kMoreAfter : SamePadding::kMoreBefore;
  return same_pads(x, w.kernel, w.strides, w.dilations, side);
}

struct LayerOperands {
  Value x;
  Value weight;
  Value bias;
};

/// They are widened only if their types differ, since a cast would hide compressed weights.
LayerOperands operands_of_layer(const Operation& op) {
  const auto has_type_of_x = [&](const char* name) {
    return !op.has(name) || op.input(name).dtype() == op.input("x").dtype();
  };
  if (has_type_of_x("weight") && has_type_of_x("bias"))
    return {op.input("x"), op.input("weight"), op.has("bias") ? op.input("bias") : Value()};
  const Value x = op.wide("x");
  const Value bias = op.optional_wide("bias");
  return {x, cast(op.wide("weight"), x.dtype()), bias ? cast(bias, x.dtype()) : bias};
}

Value read_conv(const Operation& op) {
  const auto [x, weight, bias] = operands_of_layer(op);
  const Window w = window(op, x, to_ints(sublist(weight.shape(), 2)));
  const Conv how{.strides = w.strides, .dilations = w.dilations, .groups = op.integer("groups", 1)};
  return conv(how, pads_of(op, x, w), x, weight, bias);
}

Value read_conv_transpose(const Operation& op) {
  const auto [x, weight, bias] = operands_of_layer(op);
  const Window w = window(op, x, to_ints(sublist(weight.shape(), 2)));
  const size_t axes = w.kernel.size();
  const PadType type = pad_type(op);
  const Ints wanted = op.ints("output_shape", {});
  require(wanted.empty() || wanted.size() == axes + 2, "the output shape {} does not suit {}",
          wanted, x.type());
  Dims pads = explicit_pads(op, axes);
  for (size_t i = 0; i < axes; ++i) {
    if (wanted.empty() && type < PadType::kSame) continue;
    const Dim full = (x.dim(2 + i) - 1) * w.strides[i] + Dim(w.kernel[i] - 1) * w.dilations[i] + 1;
    const Dim excess = full - (wanted.empty() ? x.dim(2 + i) * w.strides[i] : Dim(wanted[2 + i]));
    if (type >= PadType::kSame)
      pads[i] = floor_div(max(excess, 0) + (type == PadType::kSameLower ? 1 : 0), 2);
    pads[axes + i] = excess - pads[i];
  }
  const ConvTranspose how{w.strides, w.dilations, to_ints(pads), op.integer("groups", 1)};
  return op.b.add(how, x, weight, bias);
}

Value pooled(const Operation& op, Value x, Pool::Kind kind, bool count_pads) {
  const Window w = window(op, x, op.ints("kernel_sizes"));
  const Pool how{.kind = kind,
                 .kernel = w.kernel,
                 .strides = w.strides,
                 .dilations = w.dilations,
                 .count_pads = count_pads};
  return pool(how, pads_of(op, x, w), x, op.flag("ceil_mode"));
}

Value read_max_pool(const Operation& op) {
  return pooled(op, op.input("x"), Pool::Kind::kMax, false);
}

Value read_avg_pool(const Operation& op) {
  return pooled(op, op.wide("x"), Pool::Kind::kAverage, !op.flag("exclude_padding_from_average"));
}

Value read_l2_pool(const Operation& op) {
  refuse_unless(!op.flag("ceil_mode"), "an L2 pool with ceil_mode is not supported");
  const Value mean = pooled(op, square(op.wide("x")), Pool::Kind::kAverage, true);
  return sqrt(mean * element_count(op.ints("kernel_sizes")));
}

Value read_linear(const Operation& op) {
  const auto [x, weight, bias] = operands_of_layer(op);
  return linear(x, weight, bias);
}

Value read_matmul(const Operation& op) {
  Value x = op.wide("x");
  Value y = op.wide("y");
  if (!is_float(x.dtype())) x = cast(x, y.dtype());
  y = cast(y, x.dtype());
  const MatMul how{op.flag("transpose_x") && x.rank() > 1, op.flag("transpose_y") && y.rank() > 1};
  const Value product = x.rank() > 1 && y.rank() > 1
                            ? op.b.add(how, x, y)
                            : matmul(how.transpose_a ? swap_axes(x, -1, -2) : x,
                                     how.transpose_b ? swap_axes(y, -1, -2) : y);
  // With mixed types, the result has that of the operand that is not constant.
  const bool follows_y = op.arguments.at("x").is_constant && !op.arguments.at("y").is_constant;
  op.log.widened = false;
  return cast(product, op.input(follows_y ? "y" : "x").dtype());
}

Value read_einsum(const Operation& op) {
  Values operands = op.inputs("values");
  const DType dtype = operands.front().dtype();
  for (Value& operand : operands) operand = cast(operand, DType::kFloat32);
  return cast(einsum(op.text("equation"), operands), dtype);
}

Value read_scaled_dot_product_attention(const Operation& op) {
  const Value query = op.wide("query");
  Value scores = matmul_transposed(query, op.wide("key")) *
                 rsqrt(size_value(op.b, query.dim(-1), query.dtype()));
  if (const Value mask = op.optional_wide("attn_mask")) {
    scores = mask.dtype() == DType::kBool ? select(mask, scores, -INFINITY) : scores + mask;
  }
  op.log.widened = op.input("query").dtype() == DType::kFloat16;  // The mask has a type of its own.
  return matmul(softmax(scores, -1), op.wide("value"));
}

Value channel_vector(const Operation& op, std::string_view name, Value x, double fallback) {
  return op.has(name) ? op.wide(name) : full(op.b, {x.dim(1)}, fallback, x.dtype());
}

Value read_batch_norm(const Operation& op) {
  const Value x = op.wide("x");
  const Values inputs{x, op.wide("mean"), op.wide("variance"), channel_vector(op, "gamma", x, 1),
                      channel_vector(op, "beta", x, 0)};
  return op.b.add_node(BatchNorm{op.number("epsilon", 1e-5)}, inputs).front();
}

Value read_instance_norm(const Operation& op) {
  const Value x = op.wide("x");
  const Values inputs{x, channel_vector(op, "gamma", x, 1), channel_vector(op, "beta", x, 0)};
  return op.b.add_node(InstanceNorm{op.number("epsilon", 1e-5)}, inputs).front();
}

Value read_layer_norm(const Operation& op) {
  const Value x = op.wide("x");
  const Ints axes = sorted(resolve_axes(op.ints("axes", iota(0, x.rank())), x.rank()));
  require(!axes.empty(), "has no axes");
  const double epsilon = op.number("epsilon", 1e-5);
  const Value gamma = op.optional_wide("gamma");
  const Value beta = op.optional_wide("beta");
  require_shape(gamma, pick(x.shape(), axes), "gamma");
  require_shape(beta, pick(x.shape(), axes), "beta");
  if (axes == iota(axes.front(), x.rank()))
    return layer_norm(x, axes.front(), epsilon, gamma, beta);
  const Ints others = other_axes(axes, x.rank());
  Value y = standardise(x, axes, epsilon);
  if (gamma) y = y * unsqueeze(gamma, others);
  return beta ? y + unsqueeze(beta, others) : y;
}

Value read_l2_norm(const Operation& op) {
  return l2_normalise(op.wide("x"), op.number("epsilon", 1e-6));
}

Value read_local_response_norm(const Operation& op) {
  // Apple's documentation puts the channels on axis 1, and the values in its test on axis 0.
  refuse_unless(op.input("x").rank() != 3,
                "it is not known which axis of rank 3 Core ML takes for the channels");
  const Lrn how{op.integer("size"), op.number("alpha", 1e-4), op.number("beta", 0.75),
                op.number("k", 1)};
  return local_response(op.wide("x"), how);
}

/// Sets function `slot` of the layer (gate, candidate, output) from the argument `name`.
void set_function(Recurrent& layer, size_t slot, const Operation& op, std::string_view name,
                  const char* fallback) {
  using enum Recurrent::Function;
  struct Choice {
    Recurrent::Function function;
    double alpha = 0;
    double beta = 0;
  };
  const auto choice = choose<Choice>(name, op.text(name, fallback),
                                     {{"sigmoid", {kSigmoid}},
                                      {"tanh", {kTanh}},
                                      {"relu", {kRelu}},
                                      {"linear", {kAffine, 1, 0}},
                                      {"hard_sigmoid", {kHardSigmoid, 0.2, 0.5}},
                                      {"scaled_tanh", {kScaledTanh, 1, 1}}});
  *std::array{&layer.gate, &layer.candidate, &layer.output}.at(slot) = choice.function;
  layer.alphas[slot] = choice.alpha;
  layer.betas[slot] = choice.beta;
}

bool is_reversed(const Operation& op) {
  return choose<bool>("direction", op.text("direction", "forward"),
                      {{"forward", false}, {"reverse", true}});
}

/// `order` gives MIL's position for each of the IR's gates.
Values recurrent_inputs(const Operation& op, const Ints& order, const std::string& suffix = "") {
  Values inputs(Recurrent::kResetBias + 1);
  inputs[Recurrent::kX] = op.wide("x");
  inputs[Recurrent::kWeights] = reorder_gates(op.wide("weight_ih" + suffix), order);
  inputs[Recurrent::kRecurrence] = reorder_gates(op.wide("weight_hh" + suffix), order);
  inputs[Recurrent::kBias] = reorder_gates(op.optional_wide("bias" + suffix), order);
  inputs[Recurrent::kInitialH] = op.wide("initial_h");
  return inputs;
}

Values run_layer(const Operation& op, const Recurrent& layer, const Values& inputs) {
  Values results = op.b.add_node(layer, inputs);
  // One direction alone gives its steps in the order in which it takes them.
  if (op.text("direction", "forward") == "reverse") results[0] = reverse(results[0], {0});
  if (!op.flag("output_sequence")) results[0] = unsqueeze(results[1], {0});
  return results;
}

Values read_rnn(const Operation& op) {
  Recurrent layer{.kind = Recurrent::Kind::kRnn, .reverse = is_reversed(op)};
  set_function(layer, 1, op, "activation", "tanh");
  return run_layer(op, layer, recurrent_inputs(op, {0}));
}

/// With `reset_after`, the reset gate applies to the recurrence's product and to `bias`.
Values read_gru(const Operation& op) {
  const Ints order{0, 2, 1};
  Recurrent layer{.kind = Recurrent::Kind::kGru,
                  .reverse = is_reversed(op),
                  .reset_after = op.flag("reset_after")};
  set_function(layer, 0, op, "recurrent_activation", "sigmoid");
  set_function(layer, 1, op, "activation", "tanh");
  Values inputs = recurrent_inputs(op, order);
  Value& bias = inputs[Recurrent::kBias];
  if (layer.reset_after && bias) {
    const Values gates = split_evenly(bias, 0, 3);
    inputs[Recurrent::kResetBias] = gates[2];
    bias = pad_axis(concat({gates[0], gates[1]}, 0), 0, 0, gates[2].dim(0));
  }
  if (op.has("input_bias")) bias = add_if_given(reorder_gates(op.wide("input_bias"), order), bias);
  return run_layer(op, layer, inputs);
}

Values read_lstm(const Operation& op) {
  const bool both_ways = op.text("direction", "forward") == "bidirectional";
  Recurrent layer{.kind = Recurrent::Kind::kLstm, .cell_clip = op.number("clip", 0)};
  set_function(layer, 0, op, "recurrent_activation", "sigmoid");
  set_function(layer, 1, op, "cell_activation", "tanh");
  set_function(layer, 2, op, "activation", "tanh");
  const auto run_direction = [&](int64_t index, const std::string& suffix) {
    Values inputs = recurrent_inputs(op, {0, 1, 3, 2}, suffix);
    inputs[Recurrent::kInitialH] = split_evenly(op.wide("initial_h"), 1, both_ways ? 2 : 1)[index];
    inputs[Recurrent::kInitialC] = split_evenly(op.wide("initial_c"), 1, both_ways ? 2 : 1)[index];
    inputs[Recurrent::kPeephole] = op.optional_wide("peephole" + suffix);
    layer.reverse = both_ways ? index == 1 : is_reversed(op);
    return run_layer(op, layer, inputs);
  };
  Values results = run_direction(0, "");
  if (!both_ways) return results;
  const Values backward = run_direction(1, "_back");
  for (size_t i = 0; i < results.size(); ++i) results[i] = concat({results[i], backward[i]}, -1);
  return results;
}

}  // namespace

Importers layer_importers() {
  return {
      {"avg_pool", read_avg_pool},
      {"batch_norm", read_batch_norm},
      {"conv", read_conv},
      {"conv_transpose", read_conv_transpose},
      {"einsum", read_einsum},
      {"gru", read_gru},
      {"instance_norm", read_instance_norm},
      {"l2_norm", read_l2_norm},
      {"l2_pool", read_l2_pool},
      {"layer_norm", read_layer_norm},
      {"linear", read_linear},
      {"local_response_norm", read_local_response_norm},
      {"lstm", read_lstm},
      {"matmul", read_matmul},
      {"max_pool", read_max_pool},
      {"rnn", read_rnn},
      {"scaled_dot_product_attention", read_scaled_dot_product_attention},
  };
}

}  // namespace pippin::coreml
