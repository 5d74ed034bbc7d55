// Products, normalisations, quantisation and recurrent layers.
#include "formats/onnx/write/spellers.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Values transpose_first(const Node& n) {
  const auto oriented = [](Value x, bool transposed) {
    if (!transposed) return x;
    return transpose_weight(x, chain(iota(0, x.rank() - 2), {x.rank() - 1, x.rank() - 2}));
  };
  const Value a = oriented(n.input(0), n.as<MatMul>()->transpose_a);
  return {matmul(a, oriented(n.input(1), n.as<MatMul>()->transpose_b))};
}

Spelled spell(Spelling& s, const MatMul& op, const Node& n) {
  if (op.transpose_a || op.transpose_b)
    return Objection{"MatMul does not transpose", transpose_first};
  return s.call("MatMul", operands_of(n));
}

Spelled spell(Spelling& s, const Linear& /*op*/, const Node& n) {
  if (n.input(0).rank() != 2 || !is_float(n.input(0).dtype()) || !n.input(2)) {
    return Objection{"Gemm takes a matrix of floats and a bias"};
  }
  return s.call("Gemm", operands_of(n), {{"transB", 1}});
}

Spelled spell(Spelling& s, const Softmax& op, const Node& n) {
  if (s.version() < 13 && op.axis != n.input(0).rank() - 1)
    return needs_opset(13, "Softmax along an inner axis");
  return s.call("Softmax", {n.input(0)}, {{"axis", op.axis}});
}

/// `given`, or if that is left out, a constant that holds `value` throughout.
Term or_filled(Value given, const Shape& shape, double value, DType dtype) {
  if (given) return given;
  return Tensor::of(shape, std::vector<double>(element_count(shape), value)).cast(dtype);
}

Spelled spell(Spelling& s, const LayerNorm& op, const Node& n) {
  constexpr int64_t kLargestFilled = 1 << 16;
  const Value x = n.input(0);
  const Dims shape = sublist(x.shape(), op.axis);
  if (!n.input(1) && (!is_static(shape) || product(shape).value() > kLargestFilled)) {
    return Objection{"LayerNormalization needs a scale"};
  }
  const Term gamma = n.input(1) ? n.input(1) : or_filled({}, to_ints(shape), 1, x.dtype());
  return s.call("LayerNormalization", {x, gamma, n.input(2)},
                {{"axis", op.axis}, {"epsilon", op.epsilon}});
}

Spelled spell(Spelling& s, const InstanceNorm& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.dim(1).is_static())
    return Objection{"InstanceNormalization needs a fixed number of channels"};
  const Shape shape{x.dim(1).value()};
  return s.call(
      "InstanceNormalization",
      {x, or_filled(n.input(1), shape, 1, x.dtype()), or_filled(n.input(2), shape, 0, x.dtype())},
      {{"epsilon", op.epsilon}});
}

Spelled spell(Spelling& s, const BatchNorm& op, const Node& n) {
  return s.call("BatchNormalization", {n.input(0), n.input(3), n.input(4), n.input(1), n.input(2)},
                {{"epsilon", op.epsilon}});
}

Spelled spell(Spelling& s, const Lrn& op, const Node& n) {
  if (n.input(0).rank() != 4 || op.size % 2 == 0 || op.alpha <= 0 || op.beta <= 0) {
    return Objection{"onnxruntime's LRN takes pictures, an odd size and positive parameters"};
  }
  return s.call("LRN", {n.input(0)},
                {{"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.bias}, {"size", op.size}});
}

/// QuantizeLinear and DequantizeLinear, with constant parameters for the whole tensor, for each
/// position along one axis, or for blocks along one axis.
Spelled spell_quantisation(Spelling& s, const std::string& name, DType stored, const Node& n) {
  const Value data = n.input(0);
  const Value scale = n.input(1);
  const Value zero = n.input(2);
  if (scale.dtype() != DType::kFloat32 || scale.constant() == nullptr ||
      (zero && (zero.constant() == nullptr || zero.dtype() != stored))) {
    return Objection{name + " is written only with constant f32 scales"};
  }
  const int64_t bits = bit_width(stored);
  if (!is_integer(stored) || bits < 4 || bits > 16)
    return Objection{fmt::format("{} does not take {}", name, stored)};
  Ints varying;
  Ints blocked;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (scale.dim(axis) != 1) varying.push_back(axis);
    if (scale.dim(axis) != data.dim(axis)) blocked.push_back(axis);
  }
  int64_t since = 10;
  Shape shape;
  Attributes attributes;
  if (varying.size() == 1 && !contains(blocked, varying[0])) {
    since = 13;
    shape = {scale.size().value()};
    attributes = {{"axis", varying[0]}};
  } else if (!varying.empty()) {
    if (blocked.size() != 1 || !data.type().is_static())
      return Objection{name + " has blocks along one axis only"};
    since = 21;
    shape = to_ints(scale.shape());
    attributes = {{"axis", blocked[0]},
                  {"block_size", data.dim(blocked[0]).value() / shape[blocked[0]]}};
  }
  if (bits != 8) since = 21;
  if (s.version() < since) return needs_opset(since, "this form of " + name);
  const Tensor zeros =
      zero ? zero.constant()->load().reshaped(shape) : Tensor::zeros(stored, shape);
  return s.call(name, {data, scale.constant()->load().reshaped(shape), zeros}, attributes);
}

/// Whether a Quantize's input is clipped to bounds at which it would saturate anyway.
bool follows_idle_clip(const Quantize& op, const Node& n) {
  const auto* bounds = n.input(0).produced_by<Activation>();
  const double scale = n.input(1).scalar().value_or(0);
  const std::optional<double> zero = n.input(2) ? n.input(2).scalar() : 0;
  if (bounds == nullptr || bounds->kind != Activation::Kind::kClip || scale <= 0 || !zero)
    return false;
  constexpr double kSurelyRounded = 0.25;
  return bounds->alpha / scale + *zero <= lowest_value(op.to) + kSurelyRounded &&
         bounds->beta / scale + *zero >= highest_value(op.to) - kSurelyRounded;
}

Values without_clip(const Node& n) {
  return {n.builder().add(n.op, n.input(0).operand(0), n.input(1), n.input(2))};
}

Spelled spell(Spelling& s, const Quantize& op, const Node& n) {
  if (is_integer(op.to) && follows_idle_clip(op, n)) {
    return Objection{"onnxruntime 1.26 cannot load a quantised layer with such a Clip",
                     without_clip};
  }
  return spell_quantisation(s, "QuantizeLinear", op.to, n);
}

/// The same weights, 128 levels higher.
Values with_unsigned_weights(const Node& n) {
  const auto raised = [](Value levels) {
    return cast(cast(levels, DType::kInt16) + 128, DType::kUInt8);
  };
  const Value zero =
      n.input(2) ? n.input(2) : full(n.builder(), n.input(1).shape(), 0, DType::kInt8);
  return {n.builder().add(n.op, raised(n.input(0)), n.input(1), raised(zero))};
}

Spelled spell(Spelling& s, const Dequantize& /*op*/, const Node& n) {
  const auto is_int8 = [](Value x) { return !x || x.dtype() == DType::kInt8; };
  if (is_weight(n.output()) && is_int8(n.input(0)) && is_int8(n.input(2))) {
    return Objection{"onnxruntime's sums with int8 weights saturate on x86 processors without VNNI",
                     with_unsigned_weights};
  }
  return spell_quantisation(s, "DequantizeLinear", n.input(0).dtype(), n);
}

/// A Recurrent whose inputs and results are arranged as those of ONNX's RNN, GRU and LSTM.
struct ArrangedRecurrent {
  static constexpr std::string_view kName = "onnx_recurrent";
  static constexpr unsigned kTraits = kImpure;  // It has no fields by which to compare.
  Recurrent layer;
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Node& node) const {
    const Value x = node.input(0);
    const Dims state{1, x.dim(1), node.input(2).dim(2)};
    Types types(layer.kind == Recurrent::Kind::kLstm ? 3 : 2, Type(x.dtype(), state));
    types[0] = Type(x.dtype(), chain({x.dim(0)}, state));
    return types;
  }
};

Values arrange_recurrent(const Node& n) {
  using enum Recurrent::Input;
  const Recurrent& op = *n.as<Recurrent>();
  Builder& b = n.builder();
  const DType dtype = n.output().dtype();
  const Dim hidden = n.input(kRecurrence).dim(1);
  // ONNX's gates are input, output, forget, cell, and update, reset, new.
  const Ints order = op.kind == Recurrent::Kind::kLstm  ? Ints{0, 3, 1, 2}
                     : op.kind == Recurrent::Kind::kGru ? Ints{1, 0, 2}
                                                        : Ints{0};
  const auto one_direction = [](Value x) { return x ? unsqueeze(x, {0}) : x; };
  const auto arranged = [&](Value x) { return one_direction(reorder_gates(x, order)); };
  const auto or_zeros = [&](Value x, const Dim& size) { return x ? x : full(b, {size}, 0, dtype); };

  const Value forward_bias =
      reorder_gates(or_zeros(n.input(kBias), hidden * op.gate_count()), order);
  const Value reset_bias = or_zeros(op.reset_after ? n.input(kResetBias) : Value(), hidden);
  const Value bias =
      concat({forward_bias, pad_axis(reset_bias, 0, hidden * (op.gate_count() - 1), 0)}, 0);
  Values results =
      b.add_node(ArrangedRecurrent{op},
                 {n.input(kX), arranged(n.input(kWeights)), arranged(n.input(kRecurrence)),
                  one_direction(bias), n.input(kLengths), one_direction(n.input(kInitialH)),
                  one_direction(n.input(kInitialC)),
                  one_direction(reorder_gates(n.input(kPeephole), {0, 2, 1}))});
  for (Value& result : results) result = squeeze(result, {-3});
  return results;
}

/// Null for a function with parameters, which runtimes assign to functions in different ways.
const char* name_of(Recurrent::Function function) {
  switch (function) {
    case Recurrent::Function::kSigmoid: return "Sigmoid";
    case Recurrent::Function::kTanh: return "Tanh";
    case Recurrent::Function::kRelu: return "Relu";
    default: return nullptr;
  }
}

Spelled spell(Spelling& /*s*/, const Recurrent& op, const Node& n) {
  const bool plain = name_of(op.gate) != nullptr && name_of(op.candidate) != nullptr &&
                     name_of(op.output) != nullptr;
  if (!plain || op.cell_clip > 0 || !n.input(Recurrent::kRecurrence).type().is_static()) {
    return Objection{"ONNX's recurrent ops lack this form"};
  }
  return Objection{"ONNX arranges a recurrent layer's gates in another way", arrange_recurrent};
}

Spelled spell(Spelling& s, const ArrangedRecurrent& arranged, const Node& n) {
  const Recurrent& op = arranged.layer;
  Attributes attributes{{"direction", op.reverse ? "reverse" : "forward"},
                        {"hidden_size", n.input(2).dim(2).value()}};
  if (op.clip > 0) attributes.push_back({"clip", op.clip});
  std::string name = "RNN";
  std::vector<std::string> functions{name_of(op.candidate)};
  if (op.kind == Recurrent::Kind::kGru) {
    name = "GRU";
    functions = {name_of(op.gate), name_of(op.candidate)};
    attributes.push_back({"linear_before_reset", int64_t{op.reset_after}});
  } else if (op.kind == Recurrent::Kind::kLstm) {
    name = "LSTM";
    functions = {name_of(op.gate), name_of(op.candidate), name_of(op.output)};
    attributes.push_back({"input_forget", int64_t{op.couple_forget}});
  }
  attributes.push_back({"activations", functions});
  Terms inputs = operands_of(n);
  if (const Value lengths = n.input(4))
    inputs[4] = converted(s, lengths, lengths.dtype(), DType::kInt32);
  return s.call_for(n.results.size(), name, inputs, attributes);
}

}  // namespace

Spellers layer_spellers() {
  return {
      speller<MatMul, spell>(),    speller<Linear, spell>(),           speller<Softmax, spell>(),
      speller<LayerNorm, spell>(), speller<InstanceNorm, spell>(),     speller<BatchNorm, spell>(),
      speller<Lrn, spell>(),       speller<Quantize, spell>(),         speller<Dequantize, spell>(),
      speller<Recurrent, spell>(), speller<ArrangedRecurrent, spell>()};
}

}  // namespace pippin::onnx
