#pragma once

#include "engines/engine.h"
#include "sources/binding.h"
#include "verification/inputs/budget.h"
#include "verification/original_reference.h"

namespace pippin {

struct VerifyOptions {
  Effort effort = Effort::kThorough;
  /// Those that a function does not take are for another. Without any, it gets seeded inputs.
  std::vector<Arrays> samples = {};
  /// Texts that a decoder wrote, and to which no weights were fitted.
  std::vector<Arrays> own_texts = {};
  /// Without those or samples, a decoder gets random tokens and then these, over and over.
  Ints text = {};
  /// Whether weights were fitted to the samples, but for those that were kept back.
  bool is_calibrated = false;
  std::optional<double> min_snr = {};
  std::map<std::string, Binding> bindings = {};
  std::string engine = {};
  std::optional<OriginalSource> original = {};
  /// Whether to gather what a report shows: the error by layer, and the worst samples.
  bool is_for_report = false;
  Progress progress = {};
};

}  // namespace pippin
