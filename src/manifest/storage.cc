#include "manifest/storage.h"

#include <nlohmann/json.hpp>

#include "manifest/migration.h"
#include "manifest/token_rules.h"

namespace pippin {
namespace {

using Json = nlohmann::json;

constexpr int kManifestVersion = 1;

template <class Enum>
Enum enum_from(const Json& name) {
  const std::vector<std::string>& names = enum_names<Enum>();
  const auto found = std::ranges::find(names, name.get<std::string>());
  require(found != names.end(), "{} is none of {}", name.dump(), join(names));
  return static_cast<Enum>(found - names.begin());
}

/// Leaves out what is empty.
template <class T>
void put(Json& object, const char* key, const T& value) {
  if (value != T()) object[key] = value;
}

template <class T>
void take(const Json& object, const char* key, T& value) {
  if (object.contains(key)) object.at(key).get_to(value);
}

Json json_of(const Normalisation& normalisation) {
  return {{"scale", normalisation.scale}, {"bias", normalisation.bias}};
}

Normalisation normalisation_from(const Json& json) {
  const Normalisation found{json.at("scale"), json.at("bias")};
  require(!found.scale.empty() && found.scale.size() == found.bias.size(),
          "a normalisation has a scale and a bias for each channel");
  return found;
}

Json json_of(const Framing& framing) {
  return {{"fit", enum_name(framing.fit)},
          {"size", framing.size},
          {"crop_share", framing.crop_share},
          {"fill", framing.fill},
          {"is_bgr", framing.is_bgr}};
}

Framing framing_from(const Json& json) {
  const Framing found{enum_from<Framing::Fit>(json.at("fit")), json.at("size"),
                      json.at("crop_share"), json.at("fill"), json.at("is_bgr")};
  require((found.size.empty() || found.size.size() == 2) && found.crop_share > 0,
          "a picture's size or crop is out of range");
  return found;
}

Json json_of(const PortInfo& info) {
  Json json{{"meaning", enum_name(info.meaning)}, {"origin", enum_name(info.origin)}};
  if (info.range.is_finite()) {
    json["range"] = {info.range.lowest, info.range.highest};
    json["range_origin"] = enum_name(info.range_origin);
  }
  put(json, "sample_rate", info.sample_rate);
  if (info.normalisation) json["normalisation"] = json_of(*info.normalisation);
  if (info.framing) json["framing"] = json_of(*info.framing);
  if (info.labels) {
    const bool are_names = info.labels.dtype() == DType::kString;
    json["labels"] = are_names ? Json(info.labels.to_strings()) : Json(info.labels.to_ints());
  }
  put(json, "special_tokens", info.special_tokens);
  return json;
}

Tensor labels_from(const Json& list) {
  if (!list.at(0).is_string()) return Tensor::vector(list.get<Ints>());
  return Tensor::from_strings({std::ssize(list)}, list.get<std::vector<std::string>>());
}

PortInfo info_from(const Json& json) {
  PortInfo info{enum_from<Meaning>(json.at("meaning")), enum_from<Origin>(json.at("origin"))};
  if (json.contains("range")) {
    info.range = {json.at("range").at(0), json.at("range").at(1)};
    info.range_origin = enum_from<Origin>(json.at("range_origin"));
    require(info.range.lowest <= info.range.highest, "a range runs backward");
  }
  take(json, "sample_rate", info.sample_rate);
  if (json.contains("normalisation"))
    info.normalisation = normalisation_from(json.at("normalisation"));
  if (json.contains("framing")) info.framing = framing_from(json.at("framing"));
  if (json.contains("labels")) info.labels = labels_from(json.at("labels"));
  take(json, "special_tokens", info.special_tokens);
  return info;
}

Json json_of(const std::vector<Port>& ports) {
  Json json = Json::object();
  for (const Port& port : ports) {
    const bool is_known = port.info.origin != Origin::kNone || port.info.range.is_finite();
    if (is_known && !port.is_state()) json[port.name_in_source()] = json_of(port.info);
  }
  return json;
}

void describe_ports(const Json& json, std::vector<Port>& ports) {
  for (Port& port : ports) {
    if (json.contains(port.name_in_source())) port.info = info_from(json.at(port.name_in_source()));
  }
}

Json json_of(const Applied& applied) {
  Json json = Json::object();
  for (const auto& [name, image] : applied.images) {
    Json& entry = json["images"][name] = json_of(image.normalisation);
    entry["rank"] = image.rank;
    entry["channels_last"] = image.channels_last;
  }
  put(json, "scores", applied.scores);
  if (const auto& detector = applied.detector) {
    json["detector"] = {{"box_format", detector->box_format},
                        {"in_pixels", detector->in_pixels},
                        {"iou", detector->iou},
                        {"score", detector->score}};
    if (detector->background) json["detector"]["background"] = *detector->background;
  }
  put(json, "bound", applied.bound);
  put(json, "carried", applied.carried);
  put(json, "cuts", applied.cuts);
  if (const auto& steps = applied.steps) {
    put(json["steps"], "pipeline", steps->pipeline);
    put(json["steps"], "pre", steps->pre);
    put(json["steps"], "post", steps->post);
    put(json["steps"], "cuts", steps->cuts);
  }
  put(json, "weights", applied.weights);
  return json;
}

Applied applied_from(const Json& json) {
  Applied applied;
  const Json images = json.value("images", Json::object());
  for (const auto& entry : images.items()) {
    const Json& image = entry.value();
    require(2 <= image.at("rank") && image.at("rank") <= 4, "an image's rank is from 2 to 4");
    applied.images[entry.key()] = {image.at("rank"), image.at("channels_last"),
                                   normalisation_from(image)};
  }
  take(json, "scores", applied.scores);
  if (json.contains("detector")) {
    const Json& stored = json.at("detector");
    Applied::Detector detector{
        stored.at("box_format"), stored.at("in_pixels"), {}, stored.at("iou"), stored.at("score")};
    if (stored.contains("background")) detector.background = stored.at("background").get<int64_t>();
    applied.detector = detector;
  }
  take(json, "bound", applied.bound);
  take(json, "carried", applied.carried);
  take(json, "cuts", applied.cuts);
  if (json.contains("steps")) {
    Applied::Steps steps;
    take(json.at("steps"), "pipeline", steps.pipeline);
    take(json.at("steps"), "pre", steps.pre);
    take(json.at("steps"), "post", steps.post);
    take(json.at("steps"), "cuts", steps.cuts);
    applied.steps = steps;
  }
  take(json, "weights", applied.weights);
  return applied;
}

Decoding decoding_from(const Json& json) {
  Decoding decoding{json.at("capacity")};
  if (json.contains("chunk_axis")) decoding.chunk_axis = json.at("chunk_axis").get<int64_t>();
  take(json, "stop_tokens", decoding.stop_tokens);
  take(json, "is_causal", decoding.is_causal);
  take(json, "steps_singly", decoding.steps_singly);
  require(decoding.capacity > 0 && decoding.capacity < Dim::kUnbounded &&
              decoding.chunk_axis.value_or(0) >= 0,
          "a decoder's capacity or axis is out of range");
  return decoding;
}

void read_manifest(const Json& json, Model& model) {
  refuse_unless(json.at("version").get<int>() <= kManifestVersion,
                "it is of version {}, which needs a later Pippin", json.at("version").dump());
  Manifest& manifest = model.manifest;
  take(json, "written_by", manifest.written_by);
  take(json, "task", manifest.task);
  take(json, "files", manifest.files);
  take(json, "parts", manifest.parts);
  if (json.contains("decoding")) manifest.decoding = decoding_from(json.at("decoding"));
  if (json.contains("token_rules")) manifest.token_rules = token_rules_from(json.at("token_rules"));
  manifest.applied = applied_from(json.at("applied"));

  const Json& functions = json.at("functions");
  for (const Json& function : functions) {
    const std::string name = function.at("name");
    if (function.contains("source")) manifest.function_sources[name] = function.at("source");
    if (functions.size() > 1 && name != model.function) continue;
    describe_ports(function.at("inputs"), model.signature.inputs);
    describe_ports(function.at("outputs"), model.signature.outputs);
  }
}

}  // namespace

void store_manifest(Module& module) {
  const Manifest& manifest = module.manifest();
  Json json{{"version", kManifestVersion},
            {"written_by", PIPPIN_VERSION},
            {"applied", json_of(manifest.applied)}};
  put(json, "task", manifest.task);
  put(json, "files", manifest.files);
  put(json, "parts", manifest.parts);
  if (const Json rules = json_of(manifest.token_rules); !rules.empty()) json["token_rules"] = rules;
  if (const auto& decoding = manifest.decoding) {
    json["decoding"]["capacity"] = decoding->capacity;
    put(json["decoding"], "stop_tokens", decoding->stop_tokens);
    put(json["decoding"], "steps_singly", decoding->steps_singly);
    if (!decoding->is_causal) json["decoding"]["is_causal"] = false;
    if (decoding->chunk_axis) json["decoding"]["chunk_axis"] = *decoding->chunk_axis;
  }
  for (const Model& model : module.functions) {
    Json function{{"name", model.function},
                  {"inputs", json_of(model.signature.inputs)},
                  {"outputs", json_of(model.signature.outputs)}};
    if (module.functions.size() > 1) function["source"] = manifest.source_of(model.function);
    json["functions"].push_back(function);
  }
  module.main().metadata.custom[kManifestKey] =
      json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void load_manifest(Model& model) {
  in_context("its manifest", [&] {
    try {
      const Json migrated = take_unversioned_records(model);
      const auto stored = model.metadata.custom.extract(kManifestKey);
      if (stored || !migrated.is_null())
        read_manifest(stored ? Json::parse(stored.mapped()) : migrated, model);
    } catch (const Json::exception& error) {
      fail("it is damaged: {}", error.what());
    }
  });
}

}  // namespace pippin
