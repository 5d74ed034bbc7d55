// Compares one function of a converted model with its source.
#pragma once

#include "engines/engine.h"
#include "sources/binding.h"
#include "verification/inputs/budget.h"
#include "verification/judge/verification.h"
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

/// A function of a converted model, and that of the source from which it was made.
struct Counterparts {
  std::string source;
  std::string converted;
  /// What the engine is opened with, which for a decoder names all its functions.
  std::string entry;
  /// Whether the converted function gives the logits of its last position alone.
  bool gives_last_logits = false;
  /// The functions of each model share these.
  std::shared_ptr<State> source_state = std::make_shared<State>();
  std::shared_ptr<State> original_state = std::make_shared<State>();
  std::shared_ptr<State> converted_state = std::make_shared<State>();
};

/// `source` has its meanings. Fails if the one model was not converted from the other.
Verification verify_function(const ModelFile& source, const ModelFile& converted,
                             const Counterparts& functions, const VerifyOptions& options);

}  // namespace pippin
