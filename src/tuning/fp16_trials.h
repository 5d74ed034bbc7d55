#pragma once

#include "runtime/executor.h"
#include "tuning/precision.h"
#include "verification/inputs/sample_inputs.h"
#include "verification/judge/judge.h"

namespace pippin {

/// Runs forms of one model that are partly in fp16, and judges each against the model in fp32.
class Fp16Trials {
 public:
  /// Runs the model in fp32. Refuses one that is too large, or that rejects every seeded input.
  Fp16Trials(const Model& model, const SampleInputs& samples, std::optional<double> min_snr,
             const Progress& progress);

  /// The noise that the worst output may have, as a share of its signal's power.
  double budget() const { return budget_; }
  /// That of the worst output, with these nodes of `graph` in fp32.
  double noise_with(const Graph& graph, const KeptNodes& kept);
  /// Further trials use only the few samples that fared worst in the last.
  void keep_worst_samples();

  /// The largest magnitude among the results of each of the source's nodes.
  using Peaks = std::map<const Source*, double>;
  const Peaks& peaks() const { return peaks_; }

  int runs() const { return runs_; }
  int runs_left() const { return most_runs_ - runs_; }

 private:
  struct Sample {
    Data inputs;
    Data expected;  ///< The outputs, and then the scores behind those that are decisions.
    double noise = 0;
  };

  Sample run_exactly(const Executor& exact, const Model& model, const Arrays& arrays);
  void draw_samples(const Executor& exact, const Model& model, const SampleInputs& samples);
  double noise_of(const Graph& graph);
  double noise_of(std::span<const Sample> samples, std::span<const Data> results) const;
  RunHooks hooks() const;

  const Progress& progress_;
  Bar bar_;
  double budget_;
  bool are_seeded_;
  std::vector<OutputTraits> traits_;
  std::vector<Sample> samples_;
  Peaks peaks_;
  double work_ = 0;  ///< Of one run on one sample.
  int runs_ = 0;
  int most_runs_ = 2;
};

}  // namespace pippin
