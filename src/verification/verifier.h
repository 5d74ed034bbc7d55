// Compares one function of a converted model with its source.
#pragma once

#include "verification/judge/verification.h"
#include "verification/replies.h"
#include "verification/verify_options.h"

namespace pippin {

/// A function of a converted model, and that of the source from which it was made.
struct Counterparts {
  std::string source;
  std::string converted;
  /// What the engine is opened with, which for a decoder names all its functions.
  std::string entry;
  /// Whether the converted function gives the logits of its last position alone.
  bool gives_last_logits = false;
  bool has_chunks = false;  ///< Whether it stands for all the chunks of its decoder.
  /// A decoder is tried on these, if there are any, each after its encoder has filled the state.
  std::vector<Reply> replies = {};
  /// The functions of each model share these.
  std::shared_ptr<State> source_state = std::make_shared<State>();
  std::shared_ptr<State> original_state = std::make_shared<State>();
  std::shared_ptr<State> converted_state = std::make_shared<State>();

  /// Turns to one of the functions in `of_converted`, and keeps the states.
  void choose(const Function& function, const Outline& of_source, const Outline& of_converted);
};

/// `source` has its meanings. Fails if the one model was not converted from the other.
Verification verify_function(const ModelFile& source, const ModelFile& converted,
                             const Counterparts& functions, const VerifyOptions& options);

}  // namespace pippin
