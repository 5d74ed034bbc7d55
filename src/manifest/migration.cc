#include "manifest/migration.h"

namespace pippin {
namespace {

using Entries = std::map<std::string, std::string>;

/// By what follows the prefix in their keys.
Entries take_entries(Metadata& metadata, const std::string& prefix) {
  Entries taken;
  std::erase_if(metadata.custom, [&](const auto& entry) {
    const bool matches = entry.first.starts_with(prefix);
    if (matches) taken[entry.first.substr(prefix.size())] = entry.second;
    return matches;
  });
  return taken;
}

std::string take_entry(Metadata& metadata, const std::string& key) {
  const auto entry = metadata.custom.extract(key);
  return entry ? entry.mapped() : "";
}

}  // namespace

nlohmann::json take_unversioned_records(Model& model) {
  using nlohmann::json;
  Metadata& metadata = model.metadata;
  const std::string version = take_entry(metadata, "com.pippin.version");
  if (version.empty()) return {};

  json applied{{"scores", take_entry(metadata, "com.pippin.scores")},
               {"weights", take_entry(metadata, "com.pippin.weights")},
               {"bound", take_entries(metadata, "com.pippin.bound.")},
               {"carried", take_entries(metadata, "com.pippin.carried.")}};
  for (const auto& [name, text] : take_entries(metadata, "com.pippin.image."))
    applied["images"][name] = json::parse(text);
  json manifest{{"version", 1}, {"written_by", version}, {"applied", applied}};

  const std::string capacity = take_entry(metadata, "com.pippin.capacity");
  const std::string axis = take_entry(metadata, "com.pippin.chunk_axis");
  if (!capacity.empty())
    manifest["decoding"] = {{"capacity", json::parse(capacity)}, {"chunk_axis", json::parse(axis)}};

  // A decoder was known by the name of this input.
  const json inputs{{"past_length", {{"meaning", "past_length"}, {"origin", "source"}}}};
  const json ports{{"name", ""}, {"inputs", inputs}, {"outputs", json::object()}};
  for (const auto& [name, source] : take_entries(metadata, "com.pippin.function.")) {
    json function = ports;
    function.update({{"name", name}, {"source", source}});
    manifest["functions"].push_back(function);
  }
  if (!manifest.contains("functions")) manifest["functions"].push_back(ports);
  return manifest;
}

}  // namespace pippin
