#include "ops/recurrent.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

Value apply(Recurrent::Function function, Value x, double alpha, double beta) {
  using enum Recurrent::Function;
  switch (function) {
    case kSigmoid: return sigmoid(x);
    case kTanh: return tanh(x);
    case kRelu: return relu(x);
    case kAffine: return x * alpha + beta;
    case kLeakyRelu: return activation(Activation::Kind::kLeakyRelu, x, alpha);
    case kThresholdedRelu: return activation(Activation::Kind::kThresholdedRelu, x, alpha);
    case kScaledTanh: return alpha * tanh(x * beta);
    case kHardSigmoid: return activation(Activation::Kind::kHardSigmoid, x, alpha, beta);
    case kElu: return activation(Activation::Kind::kElu, x, alpha);
    case kSoftsign: return unary(Unary::Kind::kSoftsign, x);
    default: return softplus(x);
  }
}

Value bounded(Value x, double bound) { return bound > 0 ? clip(x, -bound, bound) : x; }

/// The next state from the last, and from `input`, which is x through the weights and the bias.
struct Cell {
  const Recurrent& op;
  const Node& node;

  Value gate(Value x) const {
    return apply(op.gate, bounded(x, op.clip), op.alphas[0], op.betas[0]);
  }
  Value candidate(Value x) const {
    return apply(op.candidate, bounded(x, op.clip), op.alphas[1], op.betas[1]);
  }
  Value recurrence() const { return node.input(Recurrent::kRecurrence); }

  Values gru(Value input, Value h) const {
    const Values x = split_evenly(input, 1, 3);
    const Values r = split_evenly(recurrence(), 0, 3);
    const Value reset = gate(x[0] + linear(h, r[0]));
    const Value update = gate(x[1] + linear(h, r[1]));
    const Value recalled = op.reset_after
                               ? reset * linear(h, r[2], node.input(Recurrent::kResetBias))
                               : linear(reset * h, r[2]);
    return {(1 - update) * candidate(x[2] + recalled) + update * h};
  }

  Values lstm(Value input, Value h, Value c) const {
    const Values z = split_evenly(input + linear(h, recurrence()), 1, 4);
    const auto peeping = [&](Value sum, int which, Value cell) {
      const Value peephole = node.input(Recurrent::kPeephole);
      return gate(peephole ? sum + split_evenly(peephole, 0, 3)[which] * cell : sum);
    };
    const Value admit = peeping(z[0], 0, c);
    const Value keep = op.couple_forget ? 1 - admit : peeping(z[1], 1, c);
    const Value cell = bounded(keep * c + admit * candidate(z[2]), op.cell_clip);
    return {peeping(z[3], 2, cell) * apply(op.output, cell, op.alphas[2], op.betas[2]), cell};
  }

  Values next(Value input, const Values& state) const {
    if (op.kind == Recurrent::Kind::kLstm) return lstm(input, state[0], state[1]);
    if (op.kind == Recurrent::Kind::kGru) return gru(input, state[0]);
    return {candidate(input + linear(state[0], recurrence()))};
  }
};

}  // namespace

Facts Recurrent::facts(const Node& node) const {
  const Dims positions = sublist(node.input(kX).shape(), 0, 2);
  return {.axes = AxisMap::fixed(),
          .work = {chain(positions, node.input(kWeights).shape()),
                   chain(positions, node.input(kRecurrence).shape())}};
}

Types Recurrent::infer(const Node& node) const {
  const Value x = node.input(kX);
  require_float(x);
  require_rank(x, 3, "its input");
  require_rank(node.input(kWeights), 2, "weights");
  require(alphas.size() == 3 && betas.size() == 3, "expects three alphas and three betas");
  const Dim hidden = node.input(kRecurrence).dim(1);
  const Dim rows = hidden * gate_count();
  const Dims state{x.dim(1), hidden};
  require_shape(node.input(kWeights), {rows, x.dim(2)}, "weights");
  require_shape(node.input(kRecurrence), {rows, hidden}, "recurrent weights");
  require_shape(node.input(kBias), {rows}, "a bias");
  require_shape(node.input(kInitialH), state, "an initial state");
  require_shape(node.input(kInitialC), state, "an initial cell");
  require_shape(node.input(kPeephole), {hidden * 3}, "peepholes");
  require_shape(node.input(kLengths), {x.dim(1)}, "lengths");
  require_shape(node.input(kResetBias), {hidden}, "a reset bias");
  Types types(kind == Kind::kLstm ? 3 : 2, Type(x.dtype(), state));
  types[0] = Type(x.dtype(), chain({x.dim(0)}, state));
  return types;
}

Values Recurrent::decompose(const Node& node) const {
  Builder& b = node.builder();
  const Value x = node.input(kX);
  const Value inputs = linear(x, node.input(kWeights), node.input(kBias));
  const Value steps = size_value(b, x.dim(0));
  const Value lengths = along(node.input(kLengths), 0, 2);
  Values initial{node.input(kInitialH)};
  if (kind == Kind::kLstm) initial.push_back(node.input(kInitialC));
  for (Value& state : initial) {
    if (!state) state = full(b, node.output(1).shape(), 0, x.dtype());
  }
  const Values results = loop(b, steps, {}, initial, [&](Value trip, const Values& state) {
    const Value time = reverse ? steps - 1 - trip : trip;
    Values next = Cell{*this, node}.next(gather_in_range(inputs, time, 0), state);
    if (!lengths) return LoopStep{next, {next[0]}};
    const Value running = less(time, cast(lengths, DType::kInt64));
    for (size_t i = 0; i < next.size(); ++i) next[i] = select(running, next[i], state[i]);
    return LoopStep{next, {select(running, next[0], 0)}};
  });
  const Value y = reverse ? pippin::reverse(results.back(), {0}) : results.back();
  return chain({y}, sublist(results, 0, std::ssize(initial)));
}

Values run_forwards(const Node& node) {
  Recurrent op = *node.as<Recurrent>();
  op.reverse = false;
  Values inputs = node.inputs;
  inputs[Recurrent::kX] = reverse(inputs[Recurrent::kX], {0});
  Values results = node.builder().add_node(op, inputs);
  results[0] = reverse(results[0], {0});
  return results;
}

Value reorder_gates(Value stacked, const Ints& order) {
  if (!stacked || order == iota(0, std::ssize(order))) return stacked;
  const Dim hidden = floor_div(stacked.dim(0), std::ssize(order));
  return reshape(gather(split_axis(stacked, 0, {std::ssize(order), hidden}), order, 0),
                 stacked.shape());
}

Value reverse_sequences(Value x, Value lengths, int64_t time_axis, int64_t batch_axis) {
  const Value time = along(arange(x.builder(), x.dim(time_axis)), time_axis, x.rank());
  const Value length = along(cast(lengths, DType::kInt64), batch_axis, x.rank());
  const Value source = expand(select(less(time, length), length - 1 - time, time), x.shape());
  return x.builder().add(GatherElements{resolve_axis(time_axis, x.rank()), false}, x, source);
}

}  // namespace pippin
