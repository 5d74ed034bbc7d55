#pragma once

#include "compression/probing/output_loss.h"
#include "compression/probing/stages.h"
#include "verification/inputs/sample_inputs.h"

namespace pippin {

/// One function in stages, with the samples that go through it. Those that judge a change are kept
/// apart from those that are watched for what a layer's inputs are like.
struct Probe {
  /// The model must outlive it.
  Probe(const Model& model, const SampleInputs& samples,
        const std::function<bool(const Node&)>& is_layer, OutputLoss::Metric metric);

  /// The watched samples, or an even share of them if their runs would take more multiply-adds.
  std::vector<Sequence> watched_within(double most_work) const;

  OutputLoss loss;
  Stages stages;
  double work = 0;                ///< Of one run.
  std::vector<Sequence> watched;  ///< Empty without real samples.
  std::vector<Sequence> judged;
  bool judges_apart = false;  ///< Whether the judged samples are real, and not watched too.
};

int64_t run_count(const std::vector<Sequence>& sequences);

/// Takes samples through the stages, one after the other.
class Flow {
 public:
  Flow(const Stages& stages, std::vector<Sequence> samples)
      : stages_(stages), samples_(std::move(samples)) {}

  /// For each run, a value of the present stage or one that it is given.
  Tensors tensors_of(Value value) const;
  void advance();

 private:
  const Stages& stages_;
  std::vector<Sequence> samples_;
  size_t stage_ = 0;
};

}  // namespace pippin
