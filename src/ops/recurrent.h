#pragma once

#include "ir/builder.h"

namespace pippin {

/// One direction of one recurrent layer. Its inputs are, in the order of `Input`:
///
///   x [steps, batch, in]     weights [gates * hidden, in]     recurrence [gates * hidden, hidden]
///   bias [gates * hidden]    initial_h, initial_c [batch, hidden]
///   peephole [3 * hidden]    for an LSTM's input, forget and output gates
///   lengths [batch]          beyond its length a row's output is zero and its state stands still
///   reset_bias [hidden]      added to a GRU's recurrence before the reset, with `reset_after`
///
/// All but the first three are optional. An LSTM's gates are input, forget, cell, output; a GRU's
/// are reset, update, new. The results are y [steps, batch, hidden], h, and for an LSTM c.
struct Recurrent {
  static constexpr std::string_view kName = "recurrent";
  enum Input {
    kX,
    kWeights,
    kRecurrence,
    kBias,
    kInitialH,
    kInitialC,
    kPeephole,
    kLengths,
    kResetBias
  };
  enum class Kind : uint8_t { kRnn, kGru, kLstm };
  enum class Function : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };
  Kind kind;
  bool reverse = false;
  Function gate = Function::kSigmoid;
  Function candidate = Function::kTanh;    ///< The only one of a plain RNN.
  Function output = Function::kTanh;       ///< Of an LSTM's cell.
  std::vector<double> alphas = {0, 0, 0};  ///< The parameters of those three.
  std::vector<double> betas = {0, 0, 0};
  double clip = 0;             ///< If positive, bounds what goes into `gate` and `candidate`.
  double cell_clip = 0;        ///< If positive, bounds an LSTM's cell.
  bool reset_after = false;    ///< A GRU resets the recurrence's product, not the state.
  bool couple_forget = false;  ///< An LSTM's forget gate is one minus its input gate.
  static auto fields() {
    return std::tuple{Field{"kind", &Recurrent::kind},
                      Field{"reverse", &Recurrent::reverse},
                      Field{"gate", &Recurrent::gate},
                      Field{"candidate", &Recurrent::candidate},
                      Field{"output", &Recurrent::output},
                      Field{"alphas", &Recurrent::alphas},
                      Field{"betas", &Recurrent::betas},
                      Field{"clip", &Recurrent::clip},
                      Field{"cell_clip", &Recurrent::cell_clip},
                      Field{"reset_after", &Recurrent::reset_after},
                      Field{"couple_forget", &Recurrent::couple_forget}};
  }
  int64_t gate_count() const { return kind == Kind::kLstm ? 4 : kind == Kind::kGru ? 3 : 1; }
  Facts facts(const Node& node) const;
  Types infer(const Node& node) const;
  Values decompose(const Node& node) const;
};

/// A reversed Recurrent without lengths, as a forward one on the reversed steps.
Values run_forwards(const Node& node);

/// Reorders the equal blocks along the first axis: block i of the result is block order[i].
/// Null stays null.
Value reorder_gates(Value stacked, const Ints& order);

/// Reverses the first lengths[i] steps along `time_axis`, for each i along `batch_axis`.
Value reverse_sequences(Value x, Value lengths, int64_t time_axis, int64_t batch_axis);

}  // namespace pippin
