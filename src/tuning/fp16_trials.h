#pragma once

#include "runtime/executor.h"
#include "tuning/numerics.h"
#include "tuning/precision.h"
#include "verification/inputs/sample_inputs.h"
#include "verification/judge/judge.h"

namespace pippin {

/// Runs forms of one model that are partly in fp16, and judges each against the model in fp32, by
/// the measures of a verification and with headroom.
class Fp16Trials {
 public:
  /// Runs the model in fp32. Refuses one that cannot be run, or that the inputs do not exercise.
  /// `exposure` has been made of the model.
  Fp16Trials(const Model& model, const Exposure& exposure, const SampleInputs& samples,
             const Numerics& numerics, const Progress& progress);
  Fp16Trials(const Fp16Trials&) = delete;
  Fp16Trials& operator=(const Fp16Trials&) = delete;

  /// The most strain that passes.
  double budget() const { return budget_; }
  /// That of the worst output, with these nodes of `graph` in fp32.
  double noise_with(const Graph& graph, const KeptNodes& kept);
  /// Further trials use only the few inputs that fared worst in the last.
  void keep_worst_samples();

  /// The largest magnitude among the results of each of the source's nodes.
  using Peaks = std::map<const Source*, double>;
  const Peaks& peaks() const { return peaks_; }

  int runs() const { return runs_; }
  int runs_left() const { return most_runs_ - runs_; }

 private:
  struct Run {
    Data inputs;
    OutputValues expected;
  };
  /// One of the user's samples, or the seeded draws at one set of shapes.
  struct Trial {
    bool is_seeded;
    double work;
    std::vector<Run> runs = {};
    double noise = 0;
  };

  Data inputs_from(const Arrays& arrays) const;
  Arrays run_exactly(const Executor& exact, const Arrays& arrays);
  void add_seeded(const Executor& exact, const SampleInputs& samples, const Budget& budget);
  void require_exercised() const;
  double noise_of(const Graph& graph);
  RunHooks hooks() const;

  const Model& model_;
  const Progress& progress_;
  Policy policy_;
  std::vector<OutputTraits> traits_;
  const Exposure& exposure_;
  double budget_ = 1;
  std::vector<Trial> trials_;
  Peaks peaks_;
  int runs_ = 0;
  int most_runs_ = 2;
};

}  // namespace pippin
