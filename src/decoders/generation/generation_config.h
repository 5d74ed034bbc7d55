// What a model's generation_config.json says of the tokens that start a text.
#pragma once

#include "decoders/generation/conversation.h"

namespace pippin {

struct GenerationConfig {
  /// The first token of an encoder-decoder's text.
  Ints start;
  /// Of Whisper: a token for each language, and those that come after it.
  Ints languages;
  Ints after_language;

  /// From the file beside the model's tokenizer. Fails unless it names a start.
  static GenerationConfig of(const ModelFile& model);

  /// The token of the language that the model finds in its encoder's result, if it has any.
  Ints language_of(Conversation& conversation) const;
  /// The tokens with which the decoder starts a text.
  Ints prompt_in(const Ints& language) const;
};

}  // namespace pippin
