// Matrix products, embeddings, normalisations and recurrent layers.
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/read/layer.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"

namespace pippin::coreml::nn {
namespace {

using wire::Message;

/// Bounds what goes into a recurrent layer's functions, and by default an LSTM's cell.
constexpr double kRecurrentBound = 50;

Value read_inner_product(const LayerView& l) {
  namespace f = pb::inner_product;
  const int64_t outputs = l.integer(f::kOutputChannels);
  const Value weight = l.layer_weights(f::kWeights, {outputs, l.integer(f::kInputChannels)});
  const Value bias = l.weights_if(f::kHasBias, f::kBias, {outputs});
  const Value x = l.input();
  if (x.rank() < 4) return linear(x, weight, bias);
  return unsqueeze(linear(merge_axes(x, x.rank() - 3, x.rank()), weight, bias), {-2, -1});
}

Value read_batched_matmul(const LayerView& l) {
  namespace f = pb::batched_mat_mul;
  if (l.has_input(1)) {
    require(!l.boolean(f::kHasBias), "cannot add a bias to the product of two inputs");
    const Value right = l.input(1).rank() == 1 ? unsqueeze(l.input(1), {1}) : l.input(1);
    return l.b.add(MatMul{l.boolean(f::kTransposeA), l.boolean(f::kTransposeB)},
                   with_rank(l.input(0), 2), right);
  }
  const int64_t outputs = l.integer(f::kWeightMatrixSecondDimension);
  const Value weight = l.weights(f::kWeights, {outputs, l.integer(f::kWeightMatrixFirstDimension)});
  return linear(l.input(), weight, l.weights_if(f::kHasBias, f::kBias, {outputs}));
}

/// `table` has one column a word.
Value embedded(Value words, Value table, Value bias) {
  return add_if_given(gather_in_range(transpose(table, {1, 0}), words, 0), bias);
}

Value read_embedding(const LayerView& l) {
  namespace f = pb::embedding;
  const int64_t size = l.integer(f::kOutputChannels);
  const Value words = cast(squeeze(l.ranked_input(4), {-3, -2, -1}), DType::kInt64);
  const Value table = l.weights(f::kWeights, {size, l.integer(f::kInputDim)});
  return unsqueeze(embedded(words, table, l.weights_if(f::kHasBias, f::kBias, {size})), {-2, -1});
}

Value read_embedding_nd(const LayerView& l) {
  namespace f = pb::embedding_nd;
  const int64_t size = l.integer(f::kEmbeddingSize);
  const Value words = cast(squeeze(l.ranked_input(2), {-1}), DType::kInt64);
  const Value table = l.weights(f::kWeights, {size, l.integer(f::kVocabSize)});
  return embedded(words, table, l.weights_if(f::kHasBias, f::kBias, {size}));
}

Value read_batchnorm(const LayerView& l) {
  namespace f = pb::batchnorm;
  const Shape channels{l.integer(f::kChannels)};
  const double epsilon = l.number_or(f::kEpsilon, 1e-5);
  const Value gamma = l.weights(f::kGamma, channels);
  const Value beta = l.weights(f::kBeta, channels);
  return on_images(l.ranked_input(3), [&](Value x) {
    if (!l.boolean(f::kComputeMeanVar)) {
      return l.b.add(BatchNorm{epsilon}, x, l.weights(f::kMean, channels),
                     l.weights(f::kVariance, channels), gamma, beta);
    }
    if (l.boolean(f::kInstanceNormalization)) return l.b.add(InstanceNorm{epsilon}, x, gamma, beta);
    return standardise(x, {0, 2, 3}, epsilon) * along(gamma, 1, 4) + along(beta, 1, 4);
  });
}

Value read_mvn(const LayerView& l) {
  namespace f = pb::mean_variance_normalize;
  const Value x = l.ranked_input(3);
  const Ints axes = iota(x.rank() - (l.boolean(f::kAcrossChannels) ? 3 : 2), x.rank());
  if (!l.boolean(f::kNormalizeVariance)) return x - reduce_mean(x, axes, kKeepDims);
  return standardise(x, axes, l.number_or(f::kEpsilon, 1e-6));
}

Value read_l2_normalize(const LayerView& l) {
  return l2_normalise(l.ranked_input(3), l.number_or(pb::l2_normalize::kEpsilon, 1e-6));
}

Value read_lrn(const LayerView& l) {
  const Lrn op{l.integer(pb::lrn::kLocalSize), l.float32(pb::lrn::kAlpha),
               l.float32(pb::lrn::kBeta), l.number_or(pb::lrn::kK, 1)};
  return on_images(l.ranked_input(3), [&](Value x) { return local_response(x, op); });
}

Value read_layer_normalization(const LayerView& l) {
  namespace f = pb::layer_normalization;
  const Shape shape = l.integers(f::kNormalizedShape);
  require(!shape.empty(), "the normalised shape is not set");
  const Value x = l.ranked_input(std::ssize(shape));
  return l.b.add(LayerNorm{x.rank() - std::ssize(shape), l.float32(f::kEps)}, x,
                 l.weights(f::kGamma, shape), l.weights(f::kBeta, shape));
}

/// The operand of a scale or bias layer: [C] or [C,H,W], where a size may be 1.
Value plane_weights(const LayerView& l, int shape_field, int field) {
  const Shape shape = l.integers(shape_field);
  require(shape.size() == 1 || shape.size() == 3, "expects a shape of rank 1 or 3, got {}", shape);
  return shape.size() == 1 ? along(l.weights(field, shape), 0, 3) : l.weights(field, shape);
}

Value read_bias(const LayerView& l) {
  return l.ranked_input(3) + plane_weights(l, pb::bias::kShape, pb::bias::kBias);
}

Value read_scale(const LayerView& l) {
  const Value scaled =
      l.ranked_input(3) * plane_weights(l, pb::scale::kShapeScale, pb::scale::kScale);
  return l.boolean(pb::scale::kHasBias)
             ? scaled + plane_weights(l, pb::scale::kShapeBias, pb::scale::kBias)
             : scaled;
}

// Recurrent layers. They all number their two sizes alike.

void set_function(Recurrent& op, size_t slot, const Message& given) {
  using enum Recurrent::Function;
  struct Choice {
    int field;
    Recurrent::Function function;
    double alpha = 0;  ///< Where the file leaves them out.
    double beta = 0;
  };
  static const std::vector<Choice> choices{{pb::activation::kLinear, kAffine, 1, 0},
                                           {pb::activation::kReLU, kRelu},
                                           {pb::activation::kTanh, kTanh},
                                           {pb::activation::kScaledTanh, kScaledTanh, 1, 1},
                                           {pb::activation::kSigmoid, kSigmoid},
                                           {pb::activation::kSigmoidHard, kHardSigmoid, 0.2, 0.5}};
  for (const auto& [field, function, alpha, beta] : choices) {
    if (!given.has(field)) continue;
    (slot == 0 ? op.gate : slot == 1 ? op.candidate : op.output) = function;
    const Message parameters = given.message(field);
    const bool is_set = parameters.float32(pb::activation_linear::kAlpha) != 0;
    op.alphas[slot] = is_set ? parameters.float32(pb::activation_linear::kAlpha) : alpha;
    op.betas[slot] = is_set ? parameters.float32(pb::activation_linear::kBeta) : beta;
    return;
  }
  fail("has a function that recurrent layers cannot use");
}

Recurrent recurrent(Recurrent::Kind kind, bool reverse, const std::vector<Message>& functions) {
  Recurrent op{.kind = kind, .reverse = reverse};
  const size_t expected = kind == Recurrent::Kind::kLstm  ? 3
                          : kind == Recurrent::Kind::kGru ? 2
                                                          : 1;
  require(functions.size() == expected, "expects {} functions, got {}", expected, functions.size());
  for (size_t i = 0; i < expected; ++i)
    set_function(op, kind == Recurrent::Kind::kRnn ? 1 : i, functions[i]);
  // These two have all but reached their limits at the bound.
  const bool saturates =
      op.gate <= Recurrent::Function::kTanh && op.candidate <= Recurrent::Function::kTanh;
  op.clip = saturates ? 0 : kRecurrentBound;
  return op;
}

/// One direction of a recurrent layer.
class Direction {
 public:
  Direction(const LayerView& l, const Message& weights)
      : l_(l), weights_(weights), hidden_(l.integer(pb::gru::kOutputVectorSize)) {
    inputs_[Recurrent::kX] = merge_axes(l.input_5d(), 2, 5);
  }

  /// Stacks these fields, one a gate.
  void load(Recurrent::Input input, std::initializer_list<int> fields) {
    Shape shape{hidden_};
    if (input == Recurrent::kWeights) shape.push_back(l_.integer(pb::gru::kInputVectorSize));
    if (input == Recurrent::kRecurrence) shape.push_back(hidden_);
    Values gates;
    for (const int field : fields) gates.push_back(l_.weights(weights_.message(field), shape));
    inputs_[input] = concat(gates, 0);
  }

  void raise_forget_bias() {
    const Value ones = pad_axis(full(l_.b, {hidden_}, 1, kBlobType), 0, hidden_, 2 * hidden_);
    inputs_[Recurrent::kBias] = add_if_given(ones, inputs_[Recurrent::kBias]);
  }

  /// The output and the last states, as blobs. The initial states are the inputs from
  /// `first_state`.
  Values run(const Recurrent& op, size_t first_state, bool whole_sequence) {
    for (const size_t i : {0, 1}) {
      if (!l_.has_input(first_state + i)) continue;
      const Value given = l_.input_5d(first_state + i);
      const Value state = reshape(given, {floor_div(given.size(), hidden_), hidden_});
      inputs_[Recurrent::kInitialH + i] = expand(state, {inputs_[Recurrent::kX].dim(1), hidden_});
    }
    Values results = l_.b.add_node(op, inputs_);
    // One direction alone gives its steps in the order in which it takes them.
    if (op.reverse && first_state == 1) results[0] = reverse(results[0], {0});
    if (!whole_sequence) results[0] = results[1];
    for (Value& result : results) result = with_rank(unsqueeze(result, {-2, -1}), 5);
    return results;
  }

 private:
  const LayerView& l_;
  Message weights_;
  int64_t hidden_;
  Values inputs_ = Values(Recurrent::kResetBias);
};

Values read_simple_recurrent(const LayerView& l) {
  namespace f = pb::simple_recurrent;
  Direction layer(l, l);
  layer.load(Recurrent::kWeights, {f::kWeightMatrix});
  layer.load(Recurrent::kRecurrence, {f::kRecursionMatrix});
  if (l.boolean(f::kHasBiasVector)) layer.load(Recurrent::kBias, {f::kBiasVector});
  const Recurrent op =
      recurrent(Recurrent::Kind::kRnn, l.boolean(f::kReverseInput), l.messages(f::kActivation));
  return layer.run(op, 1, l.boolean(f::kSequenceOutput));
}

Values read_gru(const LayerView& l) {
  namespace f = pb::gru;
  Direction layer(l, l);
  layer.load(Recurrent::kWeights,
             {f::kResetGateWeightMatrix, f::kUpdateGateWeightMatrix, f::kOutputGateWeightMatrix});
  layer.load(Recurrent::kRecurrence, {f::kResetGateRecursionMatrix, f::kUpdateGateRecursionMatrix,
                                      f::kOutputGateRecursionMatrix});
  if (l.boolean(f::kHasBiasVectors)) {
    layer.load(Recurrent::kBias,
               {f::kResetGateBiasVector, f::kUpdateGateBiasVector, f::kOutputGateBiasVector});
  }
  const Recurrent op =
      recurrent(Recurrent::Kind::kGru, l.boolean(f::kReverseInput), l.messages(f::kActivations));
  return layer.run(op, 1, l.boolean(f::kSequenceOutput));
}

Values lstm_direction(const LayerView& l, Recurrent op, const Message& weights,
                      size_t first_state) {
  namespace f = pb::lstm_weight;
  const Message settings = l.message(pb::uni_directional_lstm::kParams);
  Direction layer(l, weights);
  layer.load(Recurrent::kWeights, {f::kInputGateWeightMatrix, f::kForgetGateWeightMatrix,
                                   f::kBlockInputWeightMatrix, f::kOutputGateWeightMatrix});
  layer.load(Recurrent::kRecurrence,
             {f::kInputGateRecursionMatrix, f::kForgetGateRecursionMatrix,
              f::kBlockInputRecursionMatrix, f::kOutputGateRecursionMatrix});
  if (settings.boolean(pb::lstm::kHasBiasVectors)) {
    layer.load(Recurrent::kBias, {f::kInputGateBiasVector, f::kForgetGateBiasVector,
                                  f::kBlockInputBiasVector, f::kOutputGateBiasVector});
  }
  if (settings.boolean(pb::lstm::kForgetBias)) layer.raise_forget_bias();
  if (settings.boolean(pb::lstm::kHasPeepholeVectors)) {
    layer.load(Recurrent::kPeephole, {f::kInputGatePeepholeVector, f::kForgetGatePeepholeVector,
                                      f::kOutputGatePeepholeVector});
  }
  op.couple_forget = settings.boolean(pb::lstm::kCoupledInputAndForgetGate);
  op.cell_clip = settings.float32(pb::lstm::kCellClipThreshold);
  if (op.cell_clip == 0) op.cell_clip = kRecurrentBound;
  return layer.run(op, first_state, settings.boolean(pb::lstm::kSequenceOutput));
}

Values read_lstm(const LayerView& l) {
  namespace f = pb::uni_directional_lstm;
  const Recurrent op =
      recurrent(Recurrent::Kind::kLstm, l.boolean(f::kReverseInput), l.messages(f::kActivations));
  return lstm_direction(l, op, l.message(f::kWeightParams), 1);
}

Values read_bidirectional_lstm(const LayerView& l) {
  namespace f = pb::bi_directional_lstm;
  const std::vector<Message> weights = l.messages(f::kWeightParams);
  require(weights.size() == 2, "expects weights for 2 directions, got {}", weights.size());
  const auto op = [&](bool reverse, int functions) {
    return recurrent(Recurrent::Kind::kLstm, reverse, l.messages(functions));
  };
  const Values forward = lstm_direction(l, op(false, f::kActivationsForwardLSTM), weights[0], 1);
  const Values backward = lstm_direction(l, op(true, f::kActivationsBackwardLSTM), weights[1], 3);
  return {concat({forward[0], backward[0]}, 2), forward[1], forward[2], backward[1], backward[2]};
}

}  // namespace

Importers learned_importers() {
  return {
      {"batchedMatmul", 1, 2, read_batched_matmul},
      {"batchnorm", 1, 1, read_batchnorm},
      {"bias", 1, 1, read_bias},
      {"biDirectionalLSTM", 1, 5, read_bidirectional_lstm},
      {"embedding", 1, 1, read_embedding},
      {"embeddingND", 1, 1, read_embedding_nd},
      {"gru", 1, 2, read_gru},
      {"innerProduct", 1, 1, read_inner_product},
      {"l2normalize", 1, 1, read_l2_normalize},
      {"layerNormalization", 1, 1, read_layer_normalization},
      {"lrn", 1, 1, read_lrn},
      {"mvn", 1, 1, read_mvn},
      {"scale", 1, 1, read_scale},
      {"simpleRecurrent", 2, 2, read_simple_recurrent},
      {"uniDirectionalLSTM", 1, 3, read_lstm},
  };
}

}  // namespace pippin::coreml::nn
