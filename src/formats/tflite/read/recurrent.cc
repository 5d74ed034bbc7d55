// Recurrent layers. Their state is in variable tensors among their inputs.
#include "ops/recurrent.h"

#include <array>

#include "base/option.h"
#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/control.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"

namespace pippin::tflite {
namespace {

constexpr int64_t kAbsent = INT32_MAX;

int64_t activation_of(const Operation& op) {
  return op.options().integer("fused_activation_function");
}

/// The same function among those of the IR's layer, if it is there.
std::optional<Recurrent::Function> layer_function(const Operation& op) {
  switch (static_cast<FusedActivation>(activation_of(op))) {
    case FusedActivation::kTanh: return Recurrent::Function::kTanh;
    case FusedActivation::kRelu: return Recurrent::Function::kRelu;
    default: return std::nullopt;
  }
}

/// Between the operator's own layout and [steps, batch, features], either way.
Value time_first(const Operation& op, Value x) {
  require_rank(x, 3, "a sequence");
  return op.options().flag("time_major") ? x : swap_axes(x, 0, 1);
}

/// Runs `cell` over the steps of x. Gives the first state at every step, then the last states.
Values scan(Value x, bool backward, const Values& initial,
            const std::function<Values(Value row, const Values& state)>& cell) {
  Builder& b = x.builder();
  if (backward) x = reverse(x, {0});
  const Values results =
      loop(b, size_value(b, x.dim(0)), {}, initial, [&](Value step, const Values& state) {
        const Values next = cell(gather_in_range(x, step, 0), state);
        return LoopStep{next, {next[0]}};
      });
  const Value y = backward ? reverse(results.back(), {0}) : results.back();
  return chain({y}, sublist(results, 0, std::ssize(initial)));
}

/// A state, which a file may store flat, as [batch, size]. As in TFLite, a batch that is declared
/// free must turn out to be the one that the state is stored for.
Value state_at(const Operation& op, int64_t index, Value x, const Dim& size) {
  const Value state = op.input(index);
  const Dim batch = floor_div(state.size(), size);
  require(may_equal(x.dim(1), batch), "its state is for a batch of {}, not {}; give that with {}",
          batch, x.dim(1), Option{"shape"});
  return reshape(state, {x.dim(1), size});
}

/// `first` is the place of the weights, which the recurrence, the bias and the state follow.
Value rnn(const Operation& op, Value x, int64_t first, bool backward = false) {
  const Value weights = op.input(first);
  const Value recurrence = op.input(first + 1);
  const Value bias = op.bias(first + 2);
  const Value initial = state_at(op, first + 3, x, weights.dim(0));
  Values results;
  if (const auto function = layer_function(op)) {
    const Recurrent layer{
        .kind = Recurrent::Kind::kRnn, .reverse = backward, .candidate = *function};
    results = op.builder().add_node(layer, {x, weights, recurrence, bias, initial});
  } else {
    results =
        scan(linear(x, weights, bias), backward, {initial}, [&](Value row, const Values& state) {
          return Values{activate(row + linear(state[0], recurrence), activation_of(op))};
        });
  }
  op.update(first + 3, results[1]);
  return results[0];
}

Value one_step(const Operation& op) {
  require_rank(op.input(0), 2, "its input");
  return unsqueeze(op.input(0), {0});
}

Value read_rnn(const Operation& op) { return squeeze(rnn(op, one_step(op), 1), {0}); }

Value read_sequence_rnn(const Operation& op) {
  return time_first(op, rnn(op, time_first(op, op.input(0)), 1));
}

Values both_directions(const Operation& op, Value forward, Value backward) {
  const Values results{time_first(op, forward), time_first(op, backward)};
  return op.options().flag("merge_outputs") ? Values{concat(results, 2)} : results;
}

/// An auxiliary input that has no weights of its own is the backward layer's input.
Value backward_input(const Operation& op, int64_t auxiliary, const Ints& auxiliary_weights) {
  for (const int64_t index : auxiliary_weights) {
    refuse_unless(!op.optional_input(index), "auxiliary weights are not supported");
  }
  return time_first(op, op.input(op.optional_input(auxiliary) ? auxiliary : 0));
}

Values read_bidirectional_rnn(const Operation& op) {
  const Value forward = rnn(op, time_first(op, op.input(0)), 1);
  return both_directions(op, forward, rnn(op, backward_input(op, 9, {10, 11}), 5, true));
}

/// x as `tensor` would hold it. Steps of 16 bits are too fine to matter, but their range does.
Value as_held_in(const TensorView& tensor, Value x) {
  if (!tensor.is_quantized()) return x;
  if (bit_width(tensor.dtype) <= 8) return to_real(to_stored(x, tensor), tensor);
  const double scale = tensor.quantization->scale.load().to_doubles().at(0);
  return clip(x, lowest_value(tensor.dtype) * scale, highest_value(tensor.dtype) * scale);
}

/// One direction of an LSTM. Its gates are input, forget, cell and output, and a layer without an
/// input gate uses one minus the forget gate.
class Lstm {
 public:
  /// The positions of the first weights, the first state and the first layer norm among the inputs.
  Lstm(const Operation& op, int64_t first, int64_t state, int64_t norms) : op_(op), state_(state) {
    refuse_unless(static_cast<FusedActivation>(activation_of(op)) != FusedActivation::kNone,
                  "it has no activation, and TFLite's own result is then not an LSTM's");
    for (int64_t gate = 0; gate < 4; ++gate) {
      const auto input = [&](int64_t index) {
        return gate == kInput ? op.optional_input(index) : op.input(index);
      };
      gates_[gate] = {.weights = input(first + gate),
                      .recurrence = input(first + 4 + gate),
                      .bias = op.bias(first + 11 + gate),
                      .norm = op.optional_input(norms + gate)};
    }
    is_integer_ = op.input_tensor(0).is_quantized() && op.intermediate_count() > 0;
    refuse_unless(!is_integer_ || op.intermediate_count() == kHidden + 1,
                  "an integer LSTM with {} intermediates is not supported",
                  op.intermediate_count());
    gates_[kInput].peephole = op.optional_input(first + 8);
    gates_[kForget].peephole = op.optional_input(first + 9);
    gates_[kOutput].peephole = op.optional_input(first + 10);
    projection_ = op.optional_input(first + 15);
    projection_bias_ = op.bias(first + 16);
  }

  Value run(Value x, bool backward = false) const {
    const Dim cells = gates_[kOutput].weights.dim(0);
    const Value h = state_at(op_, state_, x, projection_ ? projection_.dim(0) : cells);
    const Value c = state_at(op_, state_ + 1, x, cells);
    Values results = as_layer(x, h, c, backward);
    if (results.empty()) {
      results = scan(x, backward, {h, c},
                     [&](Value row, const Values& state) { return step(row, state[0], state[1]); });
    }
    op_.update(state_, results[1]);
    op_.update(state_ + 1, results[2]);
    return results[0];
  }

 private:
  /// The gates. An integer layer has an intermediate for each, and one for its hidden value.
  enum : uint8_t { kInput, kForget, kCell, kOutput, kHidden };

  struct Gate {
    Value weights;
    Value recurrence;
    Value bias;
    Value norm;
    Value peephole = {};
  };

  /// Empty unless the IR's own layer can express this one.
  Values as_layer(Value x, Value h, Value c, bool backward) const {
    const std::optional<Recurrent::Function> function = layer_function(op_);
    if (!function || projection_ || is_integer_) return {};
    Values weights;
    Values recurrences;
    Values biases;
    for (const Gate& gate : gates_) {
      if (!gate.weights || !gate.bias || gate.norm || gate.peephole || gate.recurrence.rank() != 2)
        return {};
      weights.push_back(gate.weights);
      recurrences.push_back(gate.recurrence);
      biases.push_back(gate.bias);
    }
    const Recurrent layer{.kind = Recurrent::Kind::kLstm,
                          .reverse = backward,
                          .candidate = *function,
                          .output = *function,
                          .cell_clip = op_.options().real("cell_clip")};
    return op_.builder().add_node(
        layer, {x, concat(weights, 0), concat(recurrences, 0), concat(biases, 0), h, c});
  }

  Value gate_input(int64_t index, Value x, Value h, Value c) const {
    constexpr double kEpsilon = 1e-8;
    const Gate& gate = gates_.at(index);
    // A vector is the diagonal of the recurrence.
    const Value recurrent =
        gate.recurrence.rank() == 1 ? h * gate.recurrence : linear(h, gate.recurrence);
    Value sum = linear(x, gate.weights) + recurrent;
    if (gate.peephole) sum = sum + c * gate.peephole;
    if (gate.norm && is_integer_) sum = as_held_in(op_.intermediate(index), sum);
    if (gate.norm) sum = layer_norm(sum, -1, kEpsilon, gate.norm);
    return add_if_given(sum, gate.bias);
  }

  Value clipped(Value x, std::string_view option) const {
    const double bound = op_.options().real(option);
    return bound > 0 ? clip(x, -bound, bound) : x;
  }

  Values step(Value x, Value h, Value c) const {
    const Value forget = sigmoid(gate_input(kForget, x, h, c));
    const Value admit = gates_[kInput].weights ? sigmoid(gate_input(kInput, x, h, c)) : 1 - forget;
    const Value candidate = activate(gate_input(kCell, x, h, c), activation_of(op_));
    Value next_c = clipped(forget * c + admit * candidate, "cell_clip");
    if (is_integer_) next_c = as_held_in(op_.input_tensor(state_ + 1), next_c);
    const Value emit = sigmoid(gate_input(kOutput, x, h, next_c));
    return {next_state(emit * activate(next_c, activation_of(op_))), next_c};
  }

  Value next_state(Value hidden) const {
    const auto projected = [&](Value y) {
      return clipped(linear(y, projection_, projection_bias_), "proj_clip");
    };
    if (!is_integer_) return projection_ ? projected(hidden) : hidden;
    const TensorView& state = op_.input_tensor(state_);
    const TensorView& held = op_.intermediate(kHidden);
    if (projection_) return as_held_in(state, projected(as_held_in(held, hidden)));
    return to_real(to_stored(hidden, held), state);  // TFLite copies the stored numbers.
  }

  const Operation& op_;
  int64_t state_;
  bool is_integer_ = false;
  std::array<Gate, 4> gates_;
  Value projection_;
  Value projection_bias_;
};

/// The form with one matrix, whose gates are input, cell, forget and output. Its state is in plain
/// inputs and outputs, or in variables. Its last two results are scratch tensors.
Values basic_lstm(const Operation& op) {
  const Value joined = concat({op.input(0), op.input(1)}, -1);
  const Value sums = linear(joined, op.input(2), op.bias(3));
  const Values gates = split_evenly(sums, -1, 4);
  const Value c = sigmoid(gates[0]) * tanh(gates[1]) + sigmoid(gates[2]) * op.input(4);
  const Value h = sigmoid(gates[3]) * tanh(c);
  if (op.input_tensor(1).is_variable) op.update(1, h);
  if (op.input_tensor(4).is_variable) op.update(4, c);
  return {h, c, joined, sums};
}

Values read_lstm(const Operation& op) {
  if (op.options().integer("kernel_type") != 0) return basic_lstm(op);
  return {squeeze(Lstm(op, 1, 18, 20).run(one_step(op)), {0})};
}

Value read_sequence_lstm(const Operation& op) {
  return time_first(op, Lstm(op, 1, 18, 20).run(time_first(op, op.input(0))));
}

Values read_bidirectional_lstm(const Operation& op) {
  const Value forward = Lstm(op, 1, 35, kAbsent).run(time_first(op, op.input(0)));
  const Value backward = Lstm(op, 18, 37, kAbsent).run(backward_input(op, 39, iota(40, 48)), true);
  return both_directions(op, forward, backward);
}

/// Each filter remembers its last few projections of the input, and weighs them over time.
Value read_svdf(const Operation& op) {
  const Value x = op.input(0);
  const Value time_weights = op.input(2);
  require_rank(time_weights, 2, "the weights over time");
  const Value past = reshape(op.input(4), chain({x.dim(0)}, time_weights.shape()));
  const Value newest = unsqueeze(linear(x, op.input(1)), {2});
  const Value memory = concat({slice(past, 2, 1, past.dim(2)), newest}, 2);
  op.update(4, memory);
  const int64_t rank = op.options().integer("rank");
  const Value terms = split_axis(memory * time_weights, 1, {floor_div(memory.dim(1), rank), rank});
  return activate(add_if_given(reduce_sum(terms, {2, 3}), op.bias(3)), activation_of(op));
}

}  // namespace

Importers recurrent_importers() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", read_bidirectional_lstm},
      {"BIDIRECTIONAL_SEQUENCE_RNN", read_bidirectional_rnn},
      {"LSTM", read_lstm},
      {"RNN", read_rnn},
      {"SVDF", read_svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", read_sequence_lstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", read_sequence_rnn},
  };
}

}  // namespace pippin::tflite
