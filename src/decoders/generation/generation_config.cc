#include "decoders/generation/generation_config.h"

#include "base/lists.h"
#include "decoders/generation/tokenizer.h"
#include "sources/settings_file.h"

namespace pippin {
namespace {

/// The integers that a setting holds: none, one, or those of its list or its map.
Ints tokens_in(const nlohmann::json& settings, const char* pointer) {
  Ints tokens;
  const nlohmann::json::json_pointer key(pointer);
  if (!settings.contains(key)) return tokens;
  for (const nlohmann::json& token : settings.at(key)) {
    if (token.is_number_integer()) tokens.push_back(token);
  }
  return tokens;
}

}  // namespace

GenerationConfig GenerationConfig::of(const ModelFile& model) {
  const std::string path = tokenizer_folder(model) + "/generation_config.json";
  const nlohmann::json settings = read_settings(path);
  require(!settings.is_null(), "{} is missing", path);
  const Ints start = tokens_in(settings, "/decoder_start_token_id");
  require(start.size() == 1, "{} names no decoder_start_token_id", path);
  return {.start = start,
          .languages = tokens_in(settings, "/lang_to_id"),
          .after_language = chain(tokens_in(settings, "/task_to_id/transcribe"),
                                  tokens_in(settings, "/no_timestamps_token_id"))};
}

Ints GenerationConfig::language_of(Conversation& conversation) const {
  if (languages.empty()) return {};
  return {languages[Sampler().choose(pick(conversation.logits_after(start), languages))]};
}

Ints GenerationConfig::prompt_in(const Ints& language) const {
  return chain(start, language, after_language);
}

}  // namespace pippin
