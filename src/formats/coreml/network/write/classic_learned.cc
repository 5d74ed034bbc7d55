// The older layers for convolution, pooling, matrix products, normalisation and recurrence.
#include <limits>

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/network/write/classic.h"
#include "formats/coreml/network/write/compressed.h"
#include "ops/custom.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/recurrent.h"
#include "ops/remedies.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

/// The largest fp16 number. An LSTM's cell grows by at most 1 a step.
constexpr double kNoCellClip = 65504;

const Objection kNeedsConstants{"the layer's weights must be constant"};

/// A list for one or two spatial axes, as one for two.
Ints for_plane(const Ints& list, int64_t neutral) {
  return list.size() == 1 ? Ints{neutral, list[0]} : list;
}

Writer valid_padding(const Ints& pads) {
  const Ints amounts = pads.size() == 2 ? Ints{0, pads[0], 0, pads[1]} : pads;
  return Writer().message(pb::valid_padding::kPaddingAmounts, borders(amounts));
}

Legality emit_on_planes(Emitter& out, Layer layer, const Node& node) {
  const Value x = node.input(0);
  const Blob input = out.shaped(x, as_planes(out, x, x.shape()));
  return out.emit(std::move(layer), {input}, node.output(),
                  as_planes(out, x, node.output().shape()));
}

bool has_fixed_weights(const Node& node) {
  return has_constant_inputs(node, is_compressed(node.input(1)) ? 2 : 1);
}

/// The weights and the bias are inputs 1 and 2.
void add_weights(Emitter& out, const Node& node, Writer& parameters, int weight_field, int flag,
                 int bias_field) {
  const Value bias = node.input(2);
  const Value weight = node.input(1);
  const bool compressed = is_compressed(weight);
  if (compressed) out.need(kIos12, "a compressed weight");
  const DType storage = compressed ? DType::kFloat32 : out.storage_for({weight, bias});
  if (bias) parameters.boolean(flag, true).message(bias_field, weights(*bias.constant(), storage));
  parameters.message(
      weight_field, compressed ? compressed_weights(weight) : weights(*weight.constant(), storage));
}

Legality write_convolution(Emitter& out, Writer parameters, const Node& node) {
  if (!has_fixed_weights(node)) return kNeedsConstants;
  add_weights(out, node, parameters, pb::convolution::kWeights, pb::convolution::kHasBias,
              pb::convolution::kBias);
  return emit_on_planes(out, {"convolution", parameters}, node);
}

Legality write(Emitter& out, const Conv& op, const Node& node) {
  return write_convolution(out, convolution_geometry(op, node), node);
}

Legality write(Emitter& out, const ConvTranspose& op, const Node& node) {
  const int64_t axes = std::ssize(op.strides);
  if (sublist(op.pads, 0, axes) != sublist(op.pads, axes) || sorted(op.pads).front() < 0) {
    return Objection{"compute units disagree on a deconvolution with uneven pads"};
  }
  if (!all_equal(op.dilations, 1)) return Objection{"a deconvolution has no dilation"};
  Writer parameters = convolution_geometry({op.strides, op.dilations, op.pads, op.groups}, node);
  return write_convolution(out, parameters.boolean(pb::convolution::kIsDeconvolution, true), node);
}

Legality write(Emitter& out, const Pool& op, const Node& node) {
  namespace f = pb::pooling;
  if (op.kernel.size() > 2 || !all_equal(op.dilations, 1))
    return Objection{"the layer pools planes, without dilation"};
  Writer parameters;
  parameters.integer(f::kType, op.kind == Pool::Kind::kMax ? f::kMax : f::kAverage);
  parameters.integers(f::kKernelSize, for_plane(op.kernel, 1))
      .integers(f::kStride, for_plane(op.strides, 1));
  parameters.message(f::kValid, valid_padding(op.pads))
      .boolean(f::kAvgPoolExcludePadding, !op.count_pads);
  return emit_on_planes(out, {"pooling", parameters}, node);
}

Legality write(Emitter& out, const Linear& /*op*/, const Node& node) {
  namespace f = pb::inner_product;
  if (!has_fixed_weights(node)) return kNeedsConstants;
  const Value x = node.input(0);
  const Dims& sizes = node.input(1).shape();
  Writer parameters;
  parameters.integer(f::kInputChannels, sizes[1].value())
      .integer(f::kOutputChannels, sizes[0].value());
  add_weights(out, node, parameters, f::kWeights, f::kHasBias, f::kBias);
  const Dims held = out.any(x).shape;
  if (held == x.shape() && x.rank() <= 3)
    return out.emit({"innerProduct", parameters}, {out.any(x)}, node.output(),
                    node.output().shape());
  const Dims rows = sublist(x.shape(), 0, x.rank() - 1);
  if (!is_plain(rows)) return Objection{"the layer takes one batch axis"};
  const Dims leading = out.leading(x, product(rows));
  return out.emit({"innerProduct", parameters}, {out.shaped(x, chain(leading, {sizes[1], 1, 1}))},
                  node.output(), chain(leading, {sizes[0], 1, 1}));
}

/// Zero would stand for 1e-5.
Writer batchnorm(const Node& node, double epsilon, Value gamma, Value beta) {
  namespace f = pb::batchnorm;
  const int64_t channels = node.input(0).dim(1).value();
  const auto given_or = [&](Value given, float fallback) {
    return weights(given ? *given.constant()
                         : Constant(Tensor::vector(std::vector<float>(channels, fallback))));
  };
  Writer parameters;
  parameters.integer(f::kChannels, channels)
      .float32(f::kEpsilon, std::max<double>(epsilon, std::numeric_limits<float>::denorm_min()));
  return parameters.message(f::kGamma, given_or(gamma, 1)).message(f::kBeta, given_or(beta, 0));
}

Legality write(Emitter& out, const BatchNorm& op, const Node& node) {
  if (!has_constant_inputs(node, 1)) return kNeedsConstants;
  Writer parameters = batchnorm(node, op.epsilon, node.input(3), node.input(4));
  parameters.message(pb::batchnorm::kMean, weights(*node.input(1).constant()));
  parameters.message(pb::batchnorm::kVariance, weights(*node.input(2).constant()));
  return emit_on_planes(out, {"batchnorm", parameters}, node);
}

Legality write(Emitter& out, const InstanceNorm& op, const Node& node) {
  if (!has_constant_inputs(node, 1)) return kNeedsConstants;
  Writer parameters = batchnorm(node, op.epsilon, node.input(1), node.input(2));
  parameters.boolean(pb::batchnorm::kComputeMeanVar, true)
      .boolean(pb::batchnorm::kInstanceNormalization, true);
  return emit_on_planes(out, {"batchnorm", parameters}, node);
}

Legality write(Emitter& out, const Lrn& op, const Node& node) {
  namespace f = pb::lrn;
  if (op.size % 2 == 0 || op.bias <= 0)
    return Objection{"the layer needs an odd size and a positive bias"};
  Writer parameters;
  parameters.float32(f::kAlpha, op.alpha)
      .float32(f::kBeta, op.beta)
      .integer(f::kLocalSize, op.size)
      .float32(f::kK, op.bias);
  return emit_on_planes(out, {"lrn", parameters}, node);
}

// Recurrent layers. They all number their two sizes alike.

/// The layers bound what goes into a function, so only those that level off are exact.
Writer recurrent_function(Recurrent::Function function, double alpha, double beta) {
  using enum Recurrent::Function;
  if (function == kSigmoid) return Writer().message(pb::activation::kSigmoid, {});
  if (function == kTanh) return Writer().message(pb::activation::kTanh, {});
  refuse_unless(function == kHardSigmoid && static_cast<float>(alpha) == 0.2F && beta == 0.5,
                "recurrent layers have no exact {}", enum_name(function));
  Writer line;
  line.float32(pb::activation_linear::kAlpha, alpha).float32(pb::activation_linear::kBeta, beta);
  return Writer().message(pb::activation::kSigmoidHard, line);
}

class RecurrentWriter {
 public:
  RecurrentWriter(Emitter& out, const Recurrent& op, const Node& node)
      : op_(op),
        node_(node),
        storage_(
            out.storage_for({node.input(Recurrent::kWeights), node.input(Recurrent::kRecurrence),
                             node.input(Recurrent::kBias), node.input(Recurrent::kPeephole)})) {
    parameters_.integer(pb::gru::kInputVectorSize, node.input(Recurrent::kWeights).dim(1).value());
    parameters_.integer(pb::gru::kOutputVectorSize,
                        node.input(Recurrent::kRecurrence).dim(1).value());
  }

  Layer simple() {
    namespace f = pb::simple_recurrent;
    parameters_.message(f::kActivation, function(1)).boolean(f::kSequenceOutput, true);
    parameters_.boolean(f::kHasBiasVector, has(Recurrent::kBias));
    store(parameters_, Recurrent::kWeights, {f::kWeightMatrix});
    store(parameters_, Recurrent::kRecurrence, {f::kRecursionMatrix});
    store(parameters_, Recurrent::kBias, {f::kBiasVector});
    return {"simpleRecurrent", parameters_};
  }

  Layer gru() {
    namespace f = pb::gru;
    for (const int slot : {0, 1}) parameters_.message(f::kActivations, function(slot));
    parameters_.boolean(f::kSequenceOutput, true)
        .boolean(f::kHasBiasVectors, has(Recurrent::kBias));
    store(parameters_, Recurrent::kWeights,
          {f::kResetGateWeightMatrix, f::kUpdateGateWeightMatrix, f::kOutputGateWeightMatrix});
    store(parameters_, Recurrent::kRecurrence,
          {f::kResetGateRecursionMatrix, f::kUpdateGateRecursionMatrix,
           f::kOutputGateRecursionMatrix});
    store(parameters_, Recurrent::kBias,
          {f::kResetGateBiasVector, f::kUpdateGateBiasVector, f::kOutputGateBiasVector});
    return {"gru", parameters_};
  }

  Layer lstm() {
    namespace f = pb::lstm_weight;
    Writer settings;
    settings.boolean(pb::lstm::kSequenceOutput, true)
        .boolean(pb::lstm::kHasBiasVectors, has(Recurrent::kBias));
    settings.boolean(pb::lstm::kHasPeepholeVectors, has(Recurrent::kPeephole))
        .boolean(pb::lstm::kCoupledInputAndForgetGate, op_.couple_forget);
    settings.float32(pb::lstm::kCellClipThreshold, op_.cell_clip > 0 ? op_.cell_clip : kNoCellClip);
    Writer gates;
    store(gates, Recurrent::kWeights,
          {f::kInputGateWeightMatrix, f::kForgetGateWeightMatrix, f::kBlockInputWeightMatrix,
           f::kOutputGateWeightMatrix});
    store(gates, Recurrent::kRecurrence,
          {f::kInputGateRecursionMatrix, f::kForgetGateRecursionMatrix,
           f::kBlockInputRecursionMatrix, f::kOutputGateRecursionMatrix});
    store(gates, Recurrent::kBias,
          {f::kInputGateBiasVector, f::kForgetGateBiasVector, f::kBlockInputBiasVector,
           f::kOutputGateBiasVector});
    store(
        gates, Recurrent::kPeephole,
        {f::kInputGatePeepholeVector, f::kForgetGatePeepholeVector, f::kOutputGatePeepholeVector});
    for (const int slot : {0, 1, 2})
      parameters_.message(pb::uni_directional_lstm::kActivations, function(slot));
    parameters_.message(pb::uni_directional_lstm::kParams, settings)
        .message(pb::uni_directional_lstm::kWeightParams, gates);
    return {"uniDirectionalLSTM", parameters_};
  }

 private:
  bool has(Recurrent::Input input) const { return static_cast<bool>(node_.input(input)); }

  Writer function(int slot) const {
    return recurrent_function(slot == 0   ? op_.gate
                              : slot == 1 ? op_.candidate
                                          : op_.output,
                              op_.alphas[slot], op_.betas[slot]);
  }

  /// One field for each gate of a stacked input.
  void store(Writer& message, Recurrent::Input input, const std::vector<int>& fields) const {
    if (!has(input)) return;
    const Constant stacked = *node_.input(input).constant();
    const Shape shape{stacked.size() / std::ssize(fields)};
    const int64_t length = stacked.byte_count() / std::ssize(fields);
    for (int64_t gate = 0; gate < std::ssize(fields); ++gate) {
      const auto cut = [=] {
        return Tensor::from_bytes(stacked.dtype(), shape,
                                  stacked.load().bytes().subspan(gate * length, length));
      };
      message.message(fields[gate],
                      weights(Constant::deferred(stacked.dtype(), shape, cut), storage_));
    }
  }

  const Recurrent& op_;
  const Node& node_;
  DType storage_;
  Writer parameters_;
};

Legality write(Emitter& out, const Recurrent& op, const Node& node) {
  using enum Recurrent::Input;
  for (const Recurrent::Input input : {kWeights, kRecurrence, kBias, kPeephole}) {
    if (node.input(input) && node.input(input).constant() == nullptr) return kNeedsConstants;
  }
  if (node.input(kLengths) || op.clip > 0 || op.reset_after) {
    return Objection{"recurrent layers have no lengths, no clip and no reset after the recurrence"};
  }
  if (op.reverse) return Objection{"a reversed layer gives its steps in reverse too", run_forwards};
  const bool is_simple = op.kind == Recurrent::Kind::kRnn;
  if (!node.input(kInitialH) && (is_simple || node.input(kInitialC)))
    return Objection{"the layer needs its initial state", with_initial_states};
  const auto as_vectors = [](Value x) { return chain(Dims(3 - x.rank(), 1), x.shape(), {1, 1}); };
  Blobs inputs;
  for (const Value input : {node.input(kX), node.input(kInitialH), node.input(kInitialC)}) {
    if (input) inputs.push_back(out.shaped(input, as_vectors(input)));
  }
  std::vector<Dims> shapes;
  for (const Value result : node.outputs()) shapes.push_back(as_vectors(result));
  RecurrentWriter writer(out, op, node);
  const Layer layer = is_simple                          ? writer.simple()
                      : op.kind == Recurrent::Kind::kGru ? writer.gru()
                                                         : writer.lstm();
  const Blobs results = out.add_multiple(layer, inputs, shapes);
  for (size_t i = 0; i < results.size(); ++i) out.bind(node.output(i), results[i]);
  return {};
}

Writer custom_parameters(const CustomLayer& op) {
  namespace f = pb::custom_layer_param_value;
  Writer parameters;
  auto key = op.keys.begin();
  for (const int64_t number : op.integers) {
    parameters.entry(
        pb::custom::kParameters, *key++,
        Writer().integer(number == static_cast<int32_t>(number) ? f::kIntValue : f::kLongValue,
                         number));
  }
  for (const double number : op.reals)
    parameters.entry(pb::custom::kParameters, *key++, Writer().float64(f::kDoubleValue, number));
  for (const std::string& text : op.texts)
    parameters.entry(pb::custom::kParameters, *key++, Writer().string(f::kStringValue, text));
  return parameters.string(pb::custom::kClassName, op.name);
}

Legality write(Emitter& out, const CustomLayer& op, const Node& node) {
  Writer parameters = custom_parameters(op);
  Blobs inputs;
  for (const Value input : node.inputs) {
    if (input && input.constant() != nullptr)
      parameters.message(pb::custom::kWeights, weights(*input.constant()));
    if (input && input.constant() == nullptr) inputs.push_back(out.plain(input));
  }
  if (inputs.empty()) return Objection{"a custom layer needs an input that is not constant"};
  const Value first = *std::find_if(node.inputs.begin(), node.inputs.end(), [](Value input) {
    return input && input.constant() == nullptr;
  });
  std::vector<Dims> shapes;
  for (const Value result : node.outputs())
    shapes.push_back(out.usual_frame(result.shape(), first).embed(result.shape()));
  const Blobs results = out.add_multiple(
      {"custom", parameters.string(pb::custom::kDescription, node.label())}, inputs, shapes);
  for (size_t i = 0; i < results.size(); ++i) out.bind(node.output(i), results[i]);
  return {};
}

}  // namespace

Writer borders(const Ints& amounts) {
  Writer message;
  for (const int axis : {0, 1}) {
    Writer edges;
    edges.integer(pb::edge_sizes::kStartEdgeSize, amounts[axis])
        .integer(pb::edge_sizes::kEndEdgeSize, amounts[2 + axis]);
    message.message(pb::border_amounts::kBorderAmounts, edges);
  }
  return message;
}

Dims as_planes(Emitter& out, Value batch_holder, const Dims& shape) {
  refuse_unless(shape.size() >= 2 && (shape.size() <= 4 || is_plain(shape)),
                "the layer takes planes, not {}", shape);
  const int64_t last = std::max<int64_t>(std::ssize(shape) - 1, 2);
  return chain(out.leading(batch_holder, shape[0]),
               {shape[1], product(sublist(shape, 2, last)), product(sublist(shape, last))});
}

Writer convolution_geometry(const Conv& op, const Node& node) {
  namespace f = pb::convolution;
  refuse_unless(op.strides.size() <= 2, "the layer convolves planes");
  const Ints filter = to_ints(node.input(1).shape());
  Writer parameters;
  parameters.integer(f::kOutputChannels, node.output().dim(1).value());
  parameters.integer(f::kKernelChannels, filter[node.as<ConvTranspose>() != nullptr ? 0 : 1])
      .integer(f::kNGroups, op.groups);
  parameters.integers(f::kKernelSize, for_plane(sublist(filter, 2), 1))
      .integers(f::kStride, for_plane(op.strides, 1));
  return parameters.integers(f::kDilationFactor, for_plane(op.dilations, 1))
      .message(f::kValid, valid_padding(op.pads));
}

Lowerings classic_learned() {
  return {
      lowering<Conv, write>(),   lowering<ConvTranspose, write>(), lowering<Pool, write>(),
      lowering<Linear, write>(), lowering<BatchNorm, write>(),     lowering<InstanceNorm, write>(),
      lowering<Lrn, write>(),    lowering<Recurrent, write>(),     lowering<CustomLayer, write>(),
  };
}

}  // namespace pippin::coreml::nn
