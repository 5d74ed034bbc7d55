#include "formats/coreai/bundle.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/file_set.h"
#include "base/model_parts.h"
#include "formats/coreai/schema.h"

namespace pippin::coreai {
namespace {

std::string metadata_path(const std::string& folder) { return folder + "/" + kMetadataFile; }

/// Empty if the folder is no bundle.
std::string name_of_asset(const std::string& folder) {
  if (is_file(folder + "/" + kProgramFile) || !is_file(metadata_path(folder))) return {};
  const FileRef file = MappedFile::open(metadata_path(folder));
  const auto json = nlohmann::json::parse(as_text(file->bytes()), nullptr, false);
  const nlohmann::json::json_pointer main("/assets/main");
  const bool names_one =
      json.contains("metadata_version") && json.contains(main) && json.at(main).is_string();
  return names_one ? json.at(main).get<std::string>() : "";
}

}  // namespace

std::string encode_bundle(const Bundle& bundle) {
  const std::string name = std::filesystem::path(bundle.asset).stem();
  nlohmann::json json{{"metadata_version", "0.2"}, {"kind", "llm"}, {"name", name}};
  json["assets"]["main"] = bundle.asset;
  // The runtime would fetch a tokenizer by its name only if the bundle had none.
  json["language"] = {{"tokenizer", name},
                      {"embedded_tokenizer", true},
                      {"vocab_size", bundle.vocabulary_size},
                      {"max_context_length", bundle.capacity}};
  json["language"]["function_map"]["main"].push_back("main");
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

bool is_bundle(const std::string& folder) { return !name_of_asset(folder).empty(); }

std::string asset_in(const std::string& folder) {
  const std::string name = name_of_asset(folder);
  return name.empty() ? folder : part_path(metadata_path(folder), name);
}

}  // namespace pippin::coreai
