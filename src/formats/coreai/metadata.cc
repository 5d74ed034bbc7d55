#include "formats/coreai/metadata.h"

#include <nlohmann/json.hpp>

namespace pippin::coreai {
namespace {

using Json = nlohmann::json;
using PortNotes = std::map<std::string, PortNote>;

constexpr const char* kAssetVersion = "2.0";
constexpr const char* kCustom = "creatorDefinedMetadata";
constexpr const char* kNotesKey = "com.pippin.functions";
constexpr const char* kVersionKey = "com.pippin.model_version";

PortNote note_on(const Port& port, bool with_sizes) {
  PortNote note{port.name_in_source() == port.name ? "" : port.source_name, port.description};
  if (!port.is_state()) note.role = port.role;
  for (int64_t axis = 0; with_sizes && axis < port.type.rank(); ++axis) {
    const Dim& size = port.type.shape()[axis];
    if (!size.is_static()) note.free_sizes[axis] = size;
  }
  if (!note.free_sizes.empty()) note.shapes = port.shapes;
  return note;
}

void set_if_given(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Json to_json(const PortNotes& notes) {
  Json ports = Json::object();
  for (const auto& [name, note] : notes) {
    Json entry;
    set_if_given(entry, "source_name", note.source_name);
    set_if_given(entry, "description", note.description);
    if (note.role != Port::Role::kArray) entry["role"] = enum_name(note.role);
    for (const auto& [axis, size] : note.free_sizes) {
      entry["free_sizes"].push_back({{"axis", axis},
                                     {"name", to_string(size)},
                                     {"lowest", size.lowest()},
                                     {"highest", size.highest()}});
    }
    if (!note.shapes.empty()) entry["shapes"] = note.shapes;
    if (!entry.is_null()) ports[name] = entry;
  }
  return ports;
}

Dim size_from(const Json& size) {
  const std::string name = size.at("name");
  const int64_t lowest = std::max<int64_t>(size.at("lowest").get<int64_t>(), 0);
  const int64_t highest = std::min<int64_t>(size.at("highest").get<int64_t>(), Dim::kUnbounded);
  require(lowest <= highest, "the size '{}' has the empty range {}..{}", name, lowest, highest);
  return name == "?" || name.empty() ? Dim::fresh(lowest, highest)
                                     : Dim::symbol(name, lowest, highest);
}

Port::Role role_named(const std::string& name) {
  const std::vector<std::string>& names = enum_names<Port::Role>();
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "a port has the unknown role '{}'", name);
  return static_cast<Port::Role>(found - names.begin());
}

Tensor labels_from(const Json& labels) {
  if (labels.empty()) return {};
  if (!labels.at(0).is_string()) return Tensor::vector(labels.get<Ints>());
  return Tensor::from_strings({std::ssize(labels)}, labels.get<std::vector<std::string>>());
}

PortNotes notes_from(const Json& ports) {
  PortNotes notes;
  for (const auto& port : ports.items()) {
    const Json& entry = port.value();
    PortNote& note = notes[port.key()];
    note.source_name = entry.value("source_name", "");
    note.description = entry.value("description", "");
    if (entry.contains("role")) note.role = role_named(entry["role"]);
    note.shapes = entry.value("shapes", std::vector<Shape>());
    if (!entry.contains("free_sizes")) continue;
    for (const Json& size : entry["free_sizes"]) note.free_sizes[size.at("axis")] = size_from(size);
  }
  return notes;
}

AssetMetadata asset_from(const Json& json) {
  AssetMetadata asset{
      {json.value("author", ""), json.value("license", ""), json.value("description", "")}};
  if (!json.contains(kCustom)) return asset;
  for (const auto& item : json[kCustom].items()) {
    const Json& value = item.value();
    if (item.key() == kVersionKey) {
      asset.metadata.version = value;
    } else if (item.key() == kNotesKey) {
      for (const auto& function : value.items()) {
        asset.functions[function.key()] = {
            notes_from(function.value().at("inputs")), notes_from(function.value().at("outputs")),
            labels_from(function.value().value("labels", Json::array()))};
      }
    } else {
      asset.metadata.custom[item.key()] =
          value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return asset;
}

}  // namespace

FunctionNotes notes_on(const Signature& signature) {
  FunctionNotes notes{.labels = signature.labels};
  for (const Port& port : signature.inputs) notes.inputs[port.name] = note_on(port, true);
  for (const Port& port : signature.outputs) {
    if (!port.is_state()) notes.outputs[port.name] = note_on(port, false);
  }
  return notes;
}

std::string encode_metadata(const AssetMetadata& asset) {
  // With no date, so that the same input gives the same files.
  Json json{{"assetVersion", kAssetVersion}, {"producer", "pippin " PIPPIN_VERSION}};
  set_if_given(json, "author", asset.metadata.author);
  set_if_given(json, "license", asset.metadata.license);
  set_if_given(json, "description", asset.metadata.description);
  Json& custom = json[kCustom] = asset.metadata.custom;
  set_if_given(custom, kVersionKey, asset.metadata.version);
  for (const auto& [name, notes] : asset.functions) {
    custom[kNotesKey][name] = {{"inputs", to_json(notes.inputs)},
                               {"outputs", to_json(notes.outputs)}};
    if (!notes.labels) continue;
    const bool are_names = notes.labels.dtype() == DType::kString;
    custom[kNotesKey][name]["labels"] =
        are_names ? Json(notes.labels.to_strings()) : Json(notes.labels.to_ints());
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

AssetMetadata parse_metadata(std::string_view text, bool strict) {
  constexpr int kDeepest = 64;
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    require(depth <= kDeepest, "it is nested too deeply");
    return true;
  };
  try {
    const Json json = Json::parse(text, limit_depth);
    const std::string version = json.value("assetVersion", "");
    require(!strict || version == kAssetVersion, "its assetVersion is '{}', and Core AI takes {}",
            version, kAssetVersion);
    return asset_from(json);
  } catch (const Json::exception& error) {
    fail("{}", error.what());
  }
}

}  // namespace pippin::coreai
