#pragma once

#include <unordered_map>

#include "base/lists.h"
#include "compression/layers.h"
#include "runtime/executor.h"
#include "verification/inputs/sample_inputs.h"
#include "verification/judge/output_traits.h"

namespace pippin {

/// Runs one function in fp32 with some of its weights or activations rounded, and tells what that
/// costs. The samples that judge are kept apart from those that are watched.
class LossProbe {
 public:
  enum class Metric : uint8_t {
    kTask,   ///< The divergence of predictions, and for other outputs the share of noise.
    kNoise,  ///< The share of noise in the worst output of the worst sample.
  };
  using Weights = std::map<size_t, Tensor>;  ///< By layer, in fp32.
  /// By a value of the model's graph, what becomes of it.
  using Roundings = std::unordered_map<Value, std::function<Value(Value)>>;

  /// The model and the layers must outlive it.
  LossProbe(const Model& model, const SampleInputs& samples, const Layers& layers, Metric metric,
            std::function<void()> tick);

  bool reads(size_t layer) const { return contains(read_, layer); }
  bool has_real_samples() const { return !watched_.empty(); }
  const Graph& graph() const { return model_.graph; }

  /// Shows each of these values of the outermost graph, by its place in the list, for each sample.
  void watch(const Values& values, const std::function<void(size_t, const Tensor&)>& see) const;
  double loss_with(const Weights& weights) const;
  double loss_with(const Roundings& roundings) const;

 private:
  using Visit = std::function<void(size_t sample, const Data& results)>;

  void split_samples(const SampleInputs& samples);
  Data inputs_from(const Arrays& sample) const;
  /// Its results are the model's next state, and then `shown`.
  Graph in_floats(const Values& shown, const Roundings& roundings) const;
  void run(const Executor& executor, const std::vector<Data>& samples, const Weights& weights,
           const Visit& visit) const;
  double loss_of(const Executor& executor, const Weights& weights) const;

  const Model& model_;
  const Layers& layers_;
  Metric metric_;
  std::function<void()> tick_;
  int64_t state_count_;
  std::vector<size_t> read_;
  Tensors weights_;  ///< Of those layers.
  Values outputs_;   ///< With the scores behind a decision in its place.
  std::vector<OutputTraits> traits_;
  std::vector<Data> watched_;
  std::vector<Data> judged_;
  std::vector<Data> expected_;
  std::optional<Executor> executor_;
};

}  // namespace pippin
