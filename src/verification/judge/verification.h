// What a comparison of two models found.
#pragma once

#include "verification/judge/compare.h"
#include "verification/judge/layers.h"
#include "verification/judge/task.h"

namespace pippin {

/// One of the user's samples, or some seeded draws at one set of shapes.
struct InputTrial {
  std::string inputs;  ///< Their names and shapes.
  int64_t draws = 1;
  std::vector<OutputCheck> outputs = {};
  std::string skipped = {};  ///< Why the source rejects these inputs, if it does.
  std::string failure = {};  ///< Why the converted model did not run on them, if it did not.

  bool passed() const;
};

struct Verification {
  std::string engine;
  double min_snr = 0;
  bool seeded = false;
  std::string seeded_values = {};  ///< What the seeded inputs cover.
  std::vector<InputTrial> trials = {};
  /// Over all the trials, where the model was compressed.
  std::vector<TaskLoss> losses = {};
  Notices notices = {};

  /// On the first trial that failed, or if asked for, on the first of all.
  std::vector<LayerCheck> layers = {};

  bool passed() const;
  /// Null unless it failed, and some layer is below the bar.
  const LayerCheck* first_divergence() const;
  /// For each output, its check in a trial that it failed, or else in its worst.
  std::vector<OutputCheck> worst_checks() const;
  double worst_snr() const;
  /// Empty if it passed.
  std::string first_problem() const;
  /// Such as "48 given inputs".
  std::string inputs_text() const;
};

}  // namespace pippin
