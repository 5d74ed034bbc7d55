#include "ops/recurrent.h"

#include <cctype>

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/shape.h"

namespace pippin::onnx {
namespace {

using Kind = Recurrent::Kind;
using Function = Recurrent::Function;

/// Deals out the node's activations in turn. Only those that take an alpha or a beta use one up.
class Activations {
 public:
  explicit Activations(OnnxNode& n)
      : names_(n.texts("activations")),
        alphas_(n.reals("activation_alpha")),
        betas_(n.reals("activation_beta")) {}

  void assign(Recurrent& op) {
    if (names_.empty()) return;
    if (op.kind != Kind::kRnn) op.gate = next(op.alphas[0], op.betas[0]);
    op.candidate = next(op.alphas[1], op.betas[1]);
    if (op.kind == Kind::kLstm) op.output = next(op.alphas[2], op.betas[2]);
  }

 private:
  struct Meaning {
    Function function;
    std::optional<double> alpha = {};
    std::optional<double> beta = {};
  };

  static double pop(std::vector<double>& values, double fallback) {
    if (values.empty()) return fallback;
    const double first = values.front();
    values.erase(values.begin());
    return first;
  }

  Function next(double& alpha, double& beta) {
    using enum Recurrent::Function;
    std::string name = names_[used_++ % names_.size()];
    for (char& letter : name)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto meaning = choose<Meaning>("activation", name,
                                         {{"sigmoid", {kSigmoid}},
                                          {"tanh", {kTanh}},
                                          {"relu", {kRelu}},
                                          {"affine", {kAffine, 1, 0}},
                                          {"leakyrelu", {kLeakyRelu, 0.01}},
                                          {"thresholdedrelu", {kThresholdedRelu, 1}},
                                          {"scaledtanh", {kScaledTanh, 1, 1}},
                                          {"hardsigmoid", {kHardSigmoid, 0.2, 0.5}},
                                          {"elu", {kElu, 1}},
                                          {"softsign", {kSoftsign}},
                                          {"softplus", {kSoftplus}}});
    if (meaning.alpha) alpha = pop(alphas_, *meaning.alpha);
    if (meaning.beta) beta = pop(betas_, *meaning.beta);
    return meaning.function;
  }

  std::vector<std::string> names_;
  std::vector<double> alphas_;
  std::vector<double> betas_;
  size_t used_ = 0;
};

/// ONNX orders an LSTM's gates input, output, forget, cell, and a GRU's update, reset, new.
Ints gate_order(Kind kind) {
  if (kind == Kind::kLstm) return {0, 2, 3, 1};
  return kind == Kind::kGru ? Ints{1, 0, 2} : Ints{0};
}

/// ONNX has one bias for the input and one for the recurrence. They add up, except in the part that
/// a GRU resets.
void set_biases(const Recurrent& op, Value both, Values& inputs) {
  if (!both) return;
  const Values halves = split_evenly(both, 0, 2);
  Value recurrent = halves[1];
  if (op.reset_after) {
    const Values gates = split_evenly(recurrent, 0, 3);
    inputs[Recurrent::kResetBias] = gates[2];
    recurrent = pad_axis(concat({gates[0], gates[1]}, 0), 0, 0, gates[2].dim(0));
  }
  inputs[Recurrent::kBias] = reorder_gates(halves[0] + recurrent, gate_order(op.kind));
}

Results recurrent_layer(OnnxNode& n, Kind kind, Value weights, Value recurrence) {
  n.ignore({"output_sequence"});
  require(may_equal(recurrence.dim(2), n.integer("hidden_size", recurrence.dim(2).value())),
          "hidden_size does not suit {}", recurrence.type());
  const bool batch_first = n.flag("layout");
  const auto reversed = n.choice<std::vector<bool>>(
      "direction", "forward",
      {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  require(may_equal(weights.dim(0), std::ssize(reversed)), "weights {} do not suit the direction",
          weights.type());
  Recurrent op{.kind = kind, .clip = n.real("clip", 0)};
  op.reset_after = kind == Kind::kGru && n.flag("linear_before_reset");
  op.couple_forget = kind == Kind::kLstm && n.flag("input_forget");
  Activations activations(n);

  std::vector<Values> results(kind == Kind::kLstm ? 3 : 2);
  for (int64_t direction = 0; direction < std::ssize(reversed); ++direction) {
    const auto own = [&](Value all, int64_t axis = 0) {
      return all ? take(all, axis, direction) : all;
    };
    op.reverse = reversed[direction];
    activations.assign(op);
    Values inputs(Recurrent::kResetBias + 1);
    inputs[Recurrent::kX] = batch_first ? swap_axes(n[0], 0, 1) : n[0];
    inputs[Recurrent::kWeights] = reorder_gates(own(weights), gate_order(kind));
    inputs[Recurrent::kRecurrence] = reorder_gates(own(recurrence), gate_order(kind));
    set_biases(op, own(n[3]), inputs);
    const bool all_full =
        n[4] && n[4].type().is_static() && all_equal(n[4].contents(), inputs[0].dim(0));
    inputs[Recurrent::kLengths] = all_full ? Value() : n[4];
    inputs[Recurrent::kInitialH] = own(n[5], batch_first ? 1 : 0);
    if (kind == Kind::kLstm) {
      inputs[Recurrent::kInitialC] = own(n[6], batch_first ? 1 : 0);
      inputs[Recurrent::kPeephole] = reorder_gates(own(n[7]), {0, 2, 1});
    }
    const Values outputs = n.builder().add_node(op, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) results[i].push_back(outputs[i]);
  }
  const Value y = stack(results[0], 1);
  Values outputs{batch_first ? move_axis(y, 2, 0) : y};
  for (const Values& states : sublist(results, 1))
    outputs.push_back(stack(states, batch_first ? 1 : 0));
  return outputs;
}

template <Kind kKind>
Results recurrent_op(OnnxNode& n) {
  return recurrent_layer(n, kKind, n[1], n[2]);
}

}  // namespace

Results lstm_with(OnnxNode& n, Value weights, Value recurrence) {
  return recurrent_layer(n, Kind::kLstm, weights, recurrence);
}

Importers recurrent_importers() {
  return {
      {"GRU", 1, recurrent_op<Kind::kGru>},
      {"LSTM", 1, recurrent_op<Kind::kLstm>},
      {"RNN", 1, recurrent_op<Kind::kRnn>},
  };
}

}  // namespace pippin::onnx
