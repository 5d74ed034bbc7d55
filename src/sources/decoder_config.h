// What the files that an exporter leaves beside a language model say of how to drive it.
#pragma once

#include "sources/model_file.h"

namespace pippin {

struct DecoderConfig {
  /// The most positions that the model was made for.
  std::optional<int64_t> context_length;
  Ints stop_tokens;
  std::optional<int64_t> mel_bands;  ///< Of the spectrum that its encoder takes.
  /// In a prompt, it stands for a row of a picture's features.
  std::optional<int64_t> image_token;

  /// From Hugging Face's config.json and generation_config.json, and from genai_config.json. They
  /// may be absent.
  static DecoderConfig beside(const ModelFile& source);
};

/// How a model's publisher wants it to generate.
struct GenerationSettings {
  TokenRules rules;
  /// The names of the settings that `rules` holds, and of those that Pippin has no rule for.
  std::vector<std::string> followed;
  std::vector<std::string> ignored;

  /// From generation_config.json, or else from genai_config.json or config.json.
  static GenerationSettings beside(const ModelFile& source);
};

/// Where a converted model has the files of its tokenizer.
inline constexpr std::string_view kTokenizerFolder = "tokenizer";

/// The path of a file in the model's folder, or in the one above an onnx/ folder. Empty if there is
/// none.
std::string file_beside(const ModelFile& source, const std::string& name);

}  // namespace pippin
