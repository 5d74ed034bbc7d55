#include "base/interrupt.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/shape.h"
#include "runtime/kernel.h"
#include "runtime/packing.h"
#include "runtime/simd/packed.h"

namespace pippin {
namespace {

bool has_usual_cell(const Node& node) {
  using enum Recurrent::Function;
  const Recurrent& op = *node.as<Recurrent>();
  return op.gate == kSigmoid && op.candidate == kTanh && op.output == kTanh && op.clip <= 0 &&
         !op.couple_forget && !node.input(Recurrent::kPeephole);
}

/// Null unless both are constants. `bias` is optional.
Value packed_matrix(Value weights, Value bias) {
  if (weights.constant() == nullptr || (bias && bias.constant() == nullptr)) return {};
  const PackedLayer layer{weights.dim(0).value(), weights.dim(1).value()};
  return weights.builder().constant(
      packed_weights(layer, *weights.constant(), bias ? bias.constant() : nullptr));
}

/// The state of a batch, and the steps that advance it. Every line of numbers has slack.
class Cells {
 public:
  Cells(const Recurrent& op, const Call& call)
      : op_(op),
        call_(call),
        batch_(call[Recurrence::kProjected].dim(1)),
        width_(call[Recurrence::kProjected].dim(2)),
        hidden_(width_ / op.gate_count()),
        pitch_(width_ + simd::kSlack),
        h_(state_from(call[Recurrence::kInitialH])),
        c_(state_from(call[Recurrence::kInitialC])),
        sums_(batch_ * pitch_),
        recalled_(batch_ * pitch_),
        lines_(3 * pitch_) {
    for (int64_t row = 0; row < batch_; ++row) starts_.push_back(row * pitch_);
  }

  Tensors run() {
    const Tensor& projected = call_[Recurrence::kProjected];
    const int64_t steps = projected.dim(0);
    const Ints lengths =
        call_[Recurrence::kLengths] ? call_[Recurrence::kLengths].to_ints() : Ints(batch_, steps);
    Tensor y = Tensor::zeros(DType::kFloat32, {steps, batch_, hidden_});
    for (int64_t step = 0; step < steps; ++step) {
      check_for_interrupt();
      const int64_t time = op_.reverse ? steps - 1 - step : step;
      const float* inputs = projected.data<float>() + time * batch_ * width_;
      sum_gates(inputs);
      for (int64_t row = 0; row < batch_; ++row) {
        if (time >= lengths[row]) continue;
        advance(row, inputs + row * width_);
        std::copy_n(&h_[starts_[row]], hidden_,
                    y.mutable_data<float>() + (time * batch_ + row) * hidden_);
      }
    }
    if (op_.kind == Recurrent::Kind::kLstm) return {y, tensor_of(h_), tensor_of(c_)};
    return {y, tensor_of(h_)};
  }

 private:
  using Lines = std::vector<float>;  ///< One for each row of the batch, `pitch_` apart.
  using enum simd::Function;

  Lines state_from(const Tensor& initial) const {
    Lines state(batch_ * pitch_);
    for (int64_t row = 0; initial && row < batch_; ++row)
      std::copy_n(initial.data<float>() + row * hidden_, hidden_, &state[row * pitch_]);
    return state;
  }

  Tensor tensor_of(const Lines& state) const {
    Tensor dense(DType::kFloat32, {batch_, hidden_});
    for (int64_t row = 0; row < batch_; ++row)
      std::copy_n(&state[row * pitch_], hidden_, dense.mutable_data<float>() + row * hidden_);
    return dense;
  }

  void apply(simd::Function function, const float* x, const float* operand, float* out) const {
    simd::apply({.function = function}, x, operand, out, hidden_);
  }

  void multiply(const Lines& state, const Tensor& packed, int64_t width, Lines& sums) const {
    constexpr int64_t kStrip = 8 * simd::kPanelWidth;
    const simd::Patches rows{state.data(), starts_, simd::kOneRun, hidden_};
    parallel_for(simd::ceil_div(width, kStrip), (batch_ + 4) * hidden_ * kStrip / 16,
                 [&](int64_t first, int64_t last) {
                   const int64_t left = first * kStrip;
                   simd::multiply(simd::PackedTiles{rows,
                                                    packed.data<float>() + left * (1 + hidden_),
                                                    std::min(last * kStrip, width) - left,
                                                    {},
                                                    &sums[left],
                                                    pitch_});
                 });
  }

  /// Sets `sums_` to what goes into the gates, and for a GRU `recalled_` too.
  void sum_gates(const float* inputs) {
    const bool is_gru = op_.kind == Recurrent::Kind::kGru;
    const int64_t width = is_gru ? 2 * hidden_ : width_;
    multiply(h_, call_[Recurrence::kGates], width, sums_);
    for (int64_t row = 0; row < batch_; ++row) {
      float* sums = &sums_[starts_[row]];
      std::transform(sums, sums + width, inputs + row * width_, sums, std::plus<>());
      if (!is_gru || op_.reset_after) continue;
      apply(kSigmoid, sums, nullptr, lines_.data());
      apply(kMul, lines_.data(), &h_[starts_[row]], &c_[starts_[row]]);  // A GRU has no other cell.
    }
    if (is_gru)
      multiply(op_.reset_after ? h_ : c_, call_[Recurrence::kNewState], hidden_, recalled_);
  }

  void advance(int64_t row, const float* input) {
    const int64_t start = starts_[row];
    switch (op_.kind) {
      case Recurrent::Kind::kLstm: return advance_lstm(&sums_[start], &h_[start], &c_[start]);
      case Recurrent::Kind::kGru:
        return advance_gru(&sums_[start], input + 2 * hidden_, &recalled_[start], &h_[start]);
      default: return apply(kTanh, &sums_[start], nullptr, &h_[start]);
    }
  }

  void advance_lstm(const float* sums, float* h, float* c) {
    float* gates = lines_.data();
    float* admitted = gates + pitch_;
    simd::apply({.function = kSigmoid}, sums, nullptr, gates, 2 * hidden_);
    apply(kTanh, sums + 2 * hidden_, nullptr, admitted);
    apply(kMul, admitted, gates, admitted);
    apply(kMul, c, gates + hidden_, c);
    apply(kAdd, c, admitted, c);
    const auto bound = static_cast<float>(op_.cell_clip);
    if (bound > 0) simd::apply({kClip, -bound, bound}, c, nullptr, c, hidden_);
    apply(kSigmoid, sums + 3 * hidden_, nullptr, gates);
    apply(kTanh, c, nullptr, h);
    apply(kMul, h, gates, h);
  }

  void advance_gru(const float* sums, const float* input, float* recalled, float* h) {
    float* gates = lines_.data();
    simd::apply({.function = kSigmoid}, sums, nullptr, gates, 2 * hidden_);
    if (op_.reset_after) apply(kMul, recalled, gates, recalled);
    std::transform(recalled, recalled + hidden_, input, recalled, std::plus<>());
    apply(kTanh, recalled, nullptr, recalled);
    const float* update = gates + hidden_;
    for (int64_t i = 0; i < hidden_; ++i) h[i] = (1 - update[i]) * recalled[i] + update[i] * h[i];
  }

  const Recurrent& op_;
  const Call& call_;
  int64_t batch_;
  int64_t width_;  ///< Of all the gates.
  int64_t hidden_;
  int64_t pitch_;
  Ints starts_;
  Lines h_;
  Lines c_;
  Lines sums_;
  Lines recalled_;
  std::vector<float> lines_;  ///< For one row at a time.
};

Tensors run_recurrence(const Recurrence& op, const Call& call) {
  return Cells(op.layer, call).run();
}

}  // namespace

Types Recurrence::infer(const Node& node) const {
  const Value projected = node.input(kProjected);
  const Dims state{projected.dim(1), floor_div(projected.dim(2), layer.gate_count())};
  require_shape(node.input(kInitialH), state, "an initial state");
  require_shape(node.input(kInitialC), state, "an initial cell");
  require_shape(node.input(kLengths), {state[0]}, "lengths");
  Types types(layer.kind == Recurrent::Kind::kLstm ? 3 : 2, Type(projected.dtype(), state));
  types[0] = Type(projected.dtype(), chain({projected.dim(0)}, state));
  return types;
}

Values as_recurrence(const Node& recurrent) {
  const Recurrent& op = *recurrent.as<Recurrent>();
  const Value weights = recurrent.input(Recurrent::kRecurrence);
  const auto is_wide = [&](size_t index) {
    return !recurrent.input(index) || recurrent.input(index).dtype() == DType::kFloat32;
  };
  if (!is_wide(Recurrent::kX) || !is_wide(Recurrent::kInitialH) || !is_wide(Recurrent::kInitialC))
    return {};
  if (!has_usual_cell(recurrent) || weights.constant() == nullptr || weights.size() == 0) return {};
  Value gates = weights;
  Value new_state;
  if (op.kind == Recurrent::Kind::kGru) {
    const Dim& hidden = weights.dim(1);
    gates = slice(weights, 0, 0, hidden * 2);
    new_state = packed_matrix(slice(weights, 0, hidden * 2, hidden * 3),
                              op.reset_after ? recurrent.input(Recurrent::kResetBias) : Value());
    if (!new_state) return {};
  }
  gates = packed_matrix(gates, {});
  if (!gates) return {};
  const Value projected =
      linear(recurrent.input(Recurrent::kX), recurrent.input(Recurrent::kWeights),
             recurrent.input(Recurrent::kBias));
  return recurrent.builder().add_node(
      Recurrence{op},
      {projected, gates, new_state, recurrent.input(Recurrent::kInitialH),
       recurrent.input(Recurrent::kInitialC), recurrent.input(Recurrent::kLengths)});
}

void add_recurrent_kernels(KernelTable& table) { table.add(run_recurrence); }

}  // namespace pippin
