// What a model's generation_config.json says of the tokens that start a text.
#pragma once

#include "sources/model_file.h"

namespace pippin {

struct GenerationConfig {
  /// The first token of an encoder-decoder's text.
  Ints start;
  /// Of Whisper: a token for each language, and those that come after it.
  Ints languages;
  Ints after_language;

  /// From the file beside the model's tokenizer. Fails unless it names a start.
  static GenerationConfig of(const ModelFile& model);
};

}  // namespace pippin
