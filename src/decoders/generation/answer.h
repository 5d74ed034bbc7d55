// From a prompt to the text that a language model makes of it.
#pragma once

#include "decoders/generation/conversation.h"

namespace pippin {

struct Answer {
  std::string text;
  Ints tokens;
  Ending ending;
};

/// `settings` has all but the prompt. The text goes to the model's encoder, if it has one for text.
/// `hear` gets the text piece by piece.
Answer answer_prompt(LoadedModel& model, const std::string& prompt, Generation settings,
                     const std::function<void(const std::string&)>& hear);

}  // namespace pippin
