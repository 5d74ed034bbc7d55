// From a recording of any length to its text, by a model of Whisper's kind.
#pragma once

#include "decoders/generation/generation_config.h"
#include "decoders/generation/tokenizer.h"
#include "engines/loaded_model.h"

namespace pippin {

class Transcriber {
 public:
  /// Its encoder takes sound, and it carries its tokenizer and its generation_config.json.
  explicit Transcriber(LoadedModel& model);

  /// The encoder's input.
  const Port& sound() const { return sound_; }
  /// A recording that is longer than that input is cut at quiet moments. `hear` gets the text piece
  /// by piece. The language is the one that the model finds in the first piece with sound.
  std::string transcribe(std::span<const float> samples, Notices& notices,
                         const std::function<void(const std::string&)>& hear);

 private:
  /// `language` is empty until it has been found.
  Ints tokens_of(std::span<const float> samples, Ints& language, Notices& notices);

  LoadedModel& model_;
  Tokenizer tokenizer_;
  Port sound_;
  GenerationConfig config_;
};

}  // namespace pippin
