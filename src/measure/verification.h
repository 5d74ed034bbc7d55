#pragma once

#include <map>
#include <optional>

#include "base/progress.h"
#include "data/arrays.h"
#include "measure/compare.h"
#include "measure/layers.h"

namespace pippin {

/// A converted model's metadata has an entry under this prefix for each input that became constant.
inline constexpr std::string_view kBindingKeyPrefix = "com.pippin.bound.";

/// This entry tells how its weights were compressed, if they were.
inline constexpr std::string_view kWeightsKey = "com.pippin.weights";

struct VerifyOptions {
  /// If there are none, seeded ones are made at the converted model's shapes.
  std::vector<Arrays> samples = {};
  /// By default 60 dB; 30 where either model computes in fp16; 20 where activations are quantised;
  /// 10 where weights were compressed.
  std::optional<double> min_snr = {};
  /// As in a Selection, beyond those that the converted model records.
  std::map<std::string, std::string> bindings = {};
  std::string entry = {};
  std::string engine = {};  ///< For the converted model.
  bool by_layer = false;    ///< Compares the layers even if the outputs agree.
  Progress progress = {};
};

struct Trial {
  std::string inputs;  ///< Their names and shapes.
  std::vector<OutputCheck> outputs = {};
  std::string skipped = {};  ///< Why the source rejects these inputs, if it does.
  std::string failure = {};  ///< Why the converted model did not run on them, if it did not.

  bool passed() const;
};

struct Verification {
  std::string engine;
  double min_snr = 0;
  bool seeded = false;
  std::vector<Trial> trials = {};
  std::vector<std::string> notices = {};

  /// On the first trial that failed, or if asked for, on the first of all.
  std::vector<LayerCheck> layers = {};

  bool passed() const;
  /// Null unless it failed, and some layer is below the bar.
  const LayerCheck* first_parting() const;
};

}  // namespace pippin
