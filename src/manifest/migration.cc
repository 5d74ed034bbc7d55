#include "manifest/migration.h"

#include <utility>

#include "base/words.h"
#include "ir/ports.h"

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

/// That version knew a decoder's ports by their names, and so did the programs that ran it.
nlohmann::json decoder_ports(const Signature& signature) {
  using nlohmann::json;
  json ports{{"name", ""}, {"inputs", json::object()}, {"outputs", json::object()}};
  const bool is_decoder =
      std::ranges::count(signature.inputs, "past_length", &Port::name_in_source) > 0;
  const auto named = [](const char* meaning) {
    return json{{"meaning", meaning}, {"origin", "name"}};
  };
  bool has_tokens = false;
  for (const Port& port : without_state(signature.inputs)) {
    const std::string& name = port.name_in_source();
    const bool is_own = is_decoder && !mentions(name, {"encoder"});
    json& inputs = ports["inputs"];
    if (name == "past_length") {
      inputs[name] = {{"meaning", "past_length"}, {"origin", "source"}};
    } else if (name.ends_with("attention_mask") || (is_decoder && mentions(name, {"mask"}))) {
      inputs[name] = named(is_own ? "cache_mask" : "mask");
    } else if (is_own && mentions(name, {"position"})) {
      inputs[name] = named("positions");
    } else if (is_own && !std::exchange(has_tokens, true)) {
      inputs[name] = named(is_float(port.type.dtype()) ? "embedding" : "tokens");
    }
  }
  if (is_decoder && !signature.outputs.empty())
    ports["outputs"][signature.outputs.front().name_in_source()] = named("next_token");
  return ports;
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

  const json ports = decoder_ports(model.signature);
  for (const auto& [name, source] : take_entries(metadata, "com.pippin.function.")) {
    json function = ports;
    function.update({{"name", name}, {"source", source}});
    manifest["functions"].push_back(function);
  }
  if (!manifest.contains("functions")) manifest["functions"].push_back(ports);
  return manifest;
}

}  // namespace pippin
