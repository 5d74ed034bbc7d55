// From a prompt or a picture to the text that a language model makes of it.
#pragma once

#include "decoders/generation/conversation.h"

namespace pippin {

struct Answer {
  std::string text;
  Ints tokens;
  Ending ending;
};

/// It gets a text piece by piece.
using Listener = std::function<void(const std::string&)>;

/// `settings` has all but the prompt. The text goes to the model's encoder, if it has one for text.
Answer answer_prompt(LoadedModel& model, const std::string& prompt, Generation settings,
                     const Listener& hear);

/// Whether it writes a text about a picture alone, such as a caption or the words that it shows.
bool encodes_pictures(const Outline& outline);
/// For a model that does.
Answer answer_picture(LoadedModel& model, Array picture, Generation settings, const Listener& hear);

}  // namespace pippin
