#include "sources/decoder_config.h"

#include <filesystem>

#include "base/lists.h"
#include "manifest/token_rules.h"
#include "sources/settings_file.h"

namespace pippin {
namespace {

/// Empty unless `json` has an object under the key.
nlohmann::json section_of(const nlohmann::json& json, const char* key) {
  return json.contains(key) && json.at(key).is_object() ? json.at(key) : nlohmann::json::object();
}

/// Empty if there is none, or if it is something else by that name.
nlohmann::json settings_beside(const ModelFile& source, const std::string& name) {
  const nlohmann::json json = read_settings(file_beside(source, name));
  return json.is_object() ? json : nlohmann::json::object();
}

}  // namespace

std::string file_beside(const ModelFile& source, const std::string& name) {
  const std::filesystem::path path(source.path());
  std::filesystem::path folder = source.file() ? path.parent_path() : path;
  if (folder.filename() == "onnx" && !is_file(folder / name)) folder = folder.parent_path();
  return std::filesystem::exists(path) && is_file(folder / name) ? folder / name : "";
}

DecoderConfig DecoderConfig::beside(const ModelFile& source) {
  const nlohmann::json model = settings_beside(source, "config.json");
  const nlohmann::json genai = section_of(settings_beside(source, "genai_config.json"), "model");
  DecoderConfig config;
  if (model.value("num_mel_bins", nlohmann::json()).is_number_integer())
    config.mel_bands = model.at("num_mel_bins").get<int64_t>();
  for (const char* key : {"image_token_index", "image_token_id"}) {
    if (model.value(key, nlohmann::json()).is_number_integer())
      config.image_token = model.at(key).get<int64_t>();
  }
  for (const nlohmann::json& settings :
       {settings_beside(source, "generation_config.json"), genai, section_of(model, "text_config"),
        section_of(model, "decoder"), model}) {
    for (const char* key : {"context_length", "max_target_positions", "max_position_embeddings"}) {
      const nlohmann::json length = settings.value(key, nlohmann::json());
      if (!config.context_length && length.is_number_integer() && length > 0)
        config.context_length = length.get<int64_t>();
    }
    if (!config.stop_tokens.empty()) continue;
    for (const nlohmann::json& token : settings.value("eos_token_id", nlohmann::json())) {
      if (token.is_number_integer()) config.stop_tokens.push_back(token);
    }
  }
  return config;
}

GenerationSettings GenerationSettings::beside(const ModelFile& source) {
  nlohmann::json settings = settings_beside(source, "generation_config.json");
  if (settings.empty())
    settings = section_of(settings_beside(source, "genai_config.json"), "search");
  if (settings.empty()) settings = settings_beside(source, "config.json");
  GenerationSettings found;
  found.rules =
      in_context("its settings for generation", [&] { return token_rules_from(settings); });
  const nlohmann::json followed = json_of(found.rules);
  for (const auto& rule : followed.items()) found.followed.push_back(rule.key());

  const nlohmann::json without_effect{{"num_beams", 1},
                                      {"guidance_scale", 1},
                                      {"encoder_repetition_penalty", 1},
                                      {"encoder_no_repeat_ngram_size", 0},
                                      {"exponential_decay_length_penalty", nullptr},
                                      {"sequence_bias", nullptr}};
  for (const auto& setting : without_effect.items()) {
    const nlohmann::json value = settings.value(setting.key(), nlohmann::json());
    if (!value.is_null() && value != setting.value()) found.ignored.push_back(setting.key());
  }
  return found;
}

}  // namespace pippin
