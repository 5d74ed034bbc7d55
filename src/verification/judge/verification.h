// What a comparison of two models found.
#pragma once

#include "verification/judge/judge.h"
#include "verification/judge/layers.h"

namespace pippin {

enum class Status : uint8_t { kAgrees, kDiffers, kInconclusive };

/// One of the user's samples, or some seeded draws at one set of shapes.
struct InputTrial {
  enum class Kind : uint8_t {
    kSeeded,
    kGiven,
    kOwnText,  ///< The model wrote it, and it was kept back from calibration.
    kReply,    ///< What an encoder-decoder wrote for samples to which no weights were fitted.
    kFitted,   ///< Given, and the weights were fitted to it. It can fail, but gives no figure.
  };

  Kind kind;
  std::string inputs;                 ///< Their names and shapes.
  std::optional<size_t> sample = {};  ///< Its index among the user's.
  std::string function = {};
  int64_t draws = 0;
  std::vector<OutputCheck> outputs = {};
  std::string skipped = {};  ///< Why the source rejects these inputs, if it does.
  std::string failure = {};  ///< Why the converted model did not run on them, if it did not.

  double strain() const;
};

/// A run that is kept to be looked at.
struct ShownRun {
  size_t trial;
  Arrays inputs;
  OutputValues want;
  OutputValues got;
};

struct Verification {
  std::string engine = {};
  /// What gave the expected values, if not the source on Pippin's executor.
  std::string original = {};
  double min_snr = 0;              ///< For a plain tensor.
  std::string seeded_values = {};  ///< What the seeded inputs cover.
  /// Whether the figures are from samples to which no weights were fitted, while others were.
  bool has_kept_back = false;
  std::vector<InputTrial> trials = {};
  /// Over all the trials. They decide.
  std::vector<OutputCheck> outputs = {};
  /// What differs, beside the values of outputs.
  std::vector<std::string> faults = {};
  /// What the inputs did not exercise, each with the inputs that would.
  std::vector<std::string> untested = {};
  Notices notices = {};
  /// On the first trial that failed, or if asked for, on the first of all.
  std::vector<LayerCheck> layers = {};
  /// The worst of the user's samples, if a report is asked for.
  std::vector<ShownRun> shown = {};

  bool is_verbose = false;

  /// For a comparison that could not be made.
  static Verification impossible(const std::string& cause);

  Status status() const;
  bool is_seeded() const;
  /// The output whose verdict counts most. Null if nothing was compared.
  const OutputCheck* deciding() const;
  /// Null unless it differs, and some layer is below the bar.
  const LayerCheck* first_divergence() const;
  double worst_snr() const;
  /// Empty if it agrees.
  std::string first_problem() const;
  /// Such as "48 given inputs".
  std::string inputs_text() const;
};

/// For each output, its worst verdicts among the trials. What compression does to the task is
/// judged over all the trials together.
std::vector<OutputCheck> combine_trials(const std::vector<InputTrial>& trials,
                                        const Policy& policy);

}  // namespace pippin
