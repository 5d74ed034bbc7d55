// What a model's generation_config.json says of the tokens that start a text, or may not be in it.
#pragma once

#include "sources/model_file.h"

namespace pippin {

struct GenerationConfig {
  /// The first token of an encoder-decoder's text.
  Ints start;
  /// The token that must follow it, if there is one.
  Ints forced_first;
  /// Of Whisper: a token for each language, and those that come after it.
  Ints languages;
  Ints after_language;
  Ints suppressed;
  Ints suppressed_at_first;

  /// From the file beside the model's tokenizer. Fails unless it names a start.
  static GenerationConfig of(const ModelFile& model);
};

}  // namespace pippin
