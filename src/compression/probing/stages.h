// Cuts a graph before each of its layers, so that many samples can pass one layer before any
// reaches the next. A layer's weights are then read once, and only one layer's are in memory.
#pragma once

#include <unordered_map>

#include "ir/model.h"
#include "ir/value_map.h"
#include "runtime/executor.h"

namespace pippin {

/// What one run holds between two stages: its inputs, and the values that later stages need.
using Frame = std::unordered_map<Value, Datum>;
/// Runs of which each goes on from the state that the last has left.
using Sequence = std::vector<Frame>;
/// By a value of the graph, what becomes of it.
using Change = std::unordered_map<Value, std::function<Value(Value)>>;

/// A node belongs to the first stage that has its inputs. One that depends on no layer, such as a
/// mask, is computed in each stage that needs it. All that touches one state is in one stage.
class Stages {
 public:
  struct Stage {
    std::vector<const Node*> layers = {};  ///< Nodes of the graph that are layers, or hold some.
    Values given = {};                     ///< Its own values that later stages need.
    Values spent = {};                     ///< Earlier values that no later stage needs.
    double work_before = 0;                ///< The share of the multiply-adds in earlier stages.
  };

  /// The last stage can compute the `results`. The model must outlive it.
  Stages(const Model& model, const Values& results,
         const std::function<bool(const Node&)>& is_layer);

  size_t size() const { return stages_.size(); }
  const Stage& operator[](size_t index) const { return stages_[index]; }
  /// The stage that computes the value, unless it depends on no layer.
  std::optional<size_t> stage_of(Value value) const;
  /// The graph's parameters that are no state.
  const Values& inputs() const { return inputs_; }
  /// The most bytes that a frame holds, as far as sizes are known.
  double widest_frame() const { return widest_frame_; }

 private:
  friend class StageRunner;

  void cut(const Values& results, const std::function<bool(const Node&)>& is_layer);
  void link(const Values& results);

  const Graph& graph_;
  Values inputs_;
  std::unordered_map<Value, Value> next_state_;
  std::unordered_map<const Node*, size_t> order_;
  ValueMap<size_t> stage_;
  std::vector<Stage> stages_;
  double widest_frame_ = 0;
};

/// Computes some values of one stage, in fp32.
class StageRunner {
 public:
  StageRunner(const Stages& stages, size_t stage, const Values& wanted, const Change& change = {});

  /// The wanted values, for each frame. Threads may call it at once.
  std::vector<Data> run(const Sequence& frames) const;

 private:
  Values taken_;
  Values states_;
  std::optional<Executor> executor_;
};

/// Takes the frames past the stage, with a runner for the values that it gives.
void advance(std::vector<Sequence>& sequences, const Stages::Stage& stage,
             const StageRunner& runner);

/// Calls `work` with the index of each sequence, on all cores.
void for_each_sequence(const std::vector<Sequence>& sequences,
                       const std::function<void(size_t)>& work);

inline DType widened(DType dtype) { return dtype == DType::kFloat16 ? DType::kFloat32 : dtype; }

}  // namespace pippin
