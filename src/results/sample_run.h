// One file through a model: fitted to its inputs, run, and read.
#pragma once

#include <functional>

#include "meanings/roles.h"
#include "results/findings.h"

namespace pippin::results {

/// The ports of a function with their meanings, and the manifest. It need not have a graph.
Model interface_of(const ModelFile& model, const std::string& function, const Roles& roles);

struct SampleResult {
  /// Those of a recording's windows are stacked on a new first axis.
  Arrays outputs;
  Findings findings = {};
  Tensor picture = {};  ///< The one that was given.
  /// Of a recording, what each run gave.
  std::vector<Arrays> windows = {};
  /// Of a recording as the model took it: its rate, its frames, and those of all its windows.
  int64_t sample_rate = 0;
  int64_t frames = 0;
  int64_t padded_frames = 0;
};

using Predict = std::function<Arrays(const Arrays& inputs)>;

/// An array without a name goes to the input that suits it.
SampleResult run_sample(Arrays sample, const Model& interface, const Predict& predict,
                        Notices& notices);

/// Saves the one output that is sound, with its windows joined.
void save_sound(const std::string& path, const SampleResult& result, const Model& interface);

}  // namespace pippin::results
