#include "targets.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "api/convert.h"
#include "api/options.h"
#include "api/verify.h"
#include "base/output.h"
#include "data/labels.h"
#include "data/sounds.h"
#include "formats/coreai/bundle.h"
#include "formats/coreml/container/package.h"
#include "ir/text.h"
#include "manifest/storage.h"
#include "ops/all.h"
#include "ops/control.h"
#include "runtime/evaluate.h"
#include "wire/message.h"

namespace pippin::fuzz {
namespace {

namespace fs = std::filesystem;

/// A place in a folder that lasts as long as the process.
std::string scratch(const std::string& name) {
  static const StagedOutput folder(fs::temp_directory_path() / "fuzz");
  return fs::path(folder.path()).parent_path() / name;
}

std::string stored(const std::string& name, std::string_view data) {
  write_file(scratch(name), data);
  return scratch(name);
}

/// The files of a format that has two are fields 1 and 2 of a message.
std::string_view file_in(std::string_view data, int field) {
  return as_text(wire::Message(as_bytes(data)).bytes(field));
}

/// A request for each way to convert.
std::vector<Request> ways() {
  const auto way = [](const char* format, std::map<std::string, std::string> options) {
    Request request{.target = {.path = scratch(std::string("out.") + format)}};
    options["precision"] = "fp16";
    for (const auto& [name, text] : options) set_option(request, name, {"", text});
    return request;
  };
  return {way("mlpackage", {}),
          way("mlpackage", {{"target", "ios15"}}),
          way("mlmodel", {}),
          way("mlmodel", {{"target", "ios12"}}),
          way("onnx", {{"reexport", ""}}),
          way("caffe2", {}),
          way("mlpackage", {{"target", "ios18"}, {"weights", "int4"}}),
          way("onnx", {{"reexport", ""}, {"opset", "10"}}),
          way("onnx", {}),
          way("aimodel", {}),
          way("mlpackage", {{"verify", ""}})};
}

/// Running takes what time and memory a model asks for, so only small ones without loops are run.
bool is_quick_to_run(const Graph& graph) {
  constexpr int64_t kLargest = 1 << 12;
  const auto is_small = [](Value value) {
    return value.type().is_static() && value.size().value() <= kLargest;
  };
  bool quick = std::ranges::all_of(graph.parameters(), is_small);
  for_each_node(graph, [&](const Node& node) {
    quick = quick && node.as<While>() == nullptr && std::ranges::all_of(node.outputs(), is_small);
  });
  return quick;
}

void convert_file(const ModelFile& file, Request request) {
  const bool runs = request.check.verify || request.given.contains("weights");
  if (runs && !is_quick_to_run(load(file, {}, FreeSizes::kSettle).graph)) return;
  convert(file, request);
}

void convert_file(const std::string& path, const Request& request) {
  convert_file(ModelFile(path), request);
}

std::string package_of(std::string_view data) {
  std::string package = scratch("in.mlpackage");
  if (!coreml::is_package(package)) coreml::write_package(package, {}, {}, {});
  stored("in.mlpackage/Data/com.apple.CoreML/model.mlmodel", file_in(data, 1));
  stored("in.mlpackage/Data/com.apple.CoreML/weights/weight.bin", file_in(data, 2));
  return package;
}

std::string nets_of(std::string_view data) {
  stored("in.caffe2/predict_net.pb", file_in(data, 1));
  stored("in.caffe2/init_net.pb", file_in(data, 2));
  return scratch("in.caffe2");
}

/// JSON is the metadata of a sound program, and anything else is a program.
std::string asset_of(std::string_view data) {
  std::string asset = scratch("in.aimodel");
  fs::remove_all(asset);
  if (data.starts_with("{")) {
    convert(ModelFile(PIPPIN_DEMO_MODEL),
            {.target = {.path = asset, .numerics = {Precision::kFp32}}});
    stored("in.aimodel/metadata.json", data);
  } else {
    stored("in.aimodel/metadata.json", R"({"assetVersion": "2.0"})");
    stored("in.aimodel/main.mlirb", data);
  }
  return asset;
}

/// An asset's metadata, with this JSON under one of Pippin's keys.
std::string metadata_with(std::string_view key, std::string_view json) {
  return fmt::format(R"({{"assetVersion": "2.0", "creatorDefinedMetadata": {{"{}": {}}}}})", key,
                     json);
}

/// JSON describes the bundle of a sound asset, and anything else is a language model's program.
std::string bundle_of(std::string_view data) {
  const bool is_description = data.starts_with("{");
  const std::string asset = asset_of(is_description ? metadata_with("note", "0") : data);
  if (!is_description) stored("in.aimodel/metadata.json", metadata_with(coreai::kCapacityKey, "8"));
  std::string bundle = scratch("in_bundle");
  fs::remove_all(bundle);
  fs::create_directory(bundle);
  fs::rename(asset, bundle + "/in.aimodel");
  stored("in_bundle/metadata.json",
         is_description ? std::string(data) : coreai::encode_bundle({"in.aimodel", 4, 8}));
  return bundle;
}

/// A sound model, beside one file of settings. A name that no reader knows counts as the first.
std::string model_beside(const std::string& name, std::string_view settings) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"config.json", "preprocessor_config.json", "generation_config.json", "genai_config.json",
       "modules.json", "model.onnx.json"});
  const bool is_known = std::ranges::count(kNames, name) > 0;
  fs::remove_all(scratch("in_export"));
  stored(fmt::format("in_export/{}", is_known ? name : kNames.front()), settings);
  fs::copy_file(PIPPIN_DEMO_MODEL, scratch("in_export/model.onnx"));
  return scratch("in_export/model.onnx");
}

Model model_of(Graph graph) {
  Model model{.graph = std::move(graph)};
  for (const Value input : model.graph.parameters())
    model.signature.inputs.push_back(
        {fmt::format("x{}", model.signature.inputs.size()), input.type()});
  for (const Value result : model.graph.results)
    model.signature.outputs.push_back(
        {fmt::format("y{}", model.signature.outputs.size()), result.type()});
  return model;
}

/// What stands before the first line break, and what after.
std::pair<std::string, std::string> head_and_rest(std::string_view data) {
  const size_t end = std::min(data.find('\n'), data.size());
  return {std::string(data.substr(0, end)),
          std::string(data.substr(std::min(end + 1, data.size())))};
}

void parse_every_way(const Given& given) {
  const auto parse = [&](auto reading) {
    try {
      (given.*reading)();
    } catch (const Error&) {
      return;
    }
  };
  parse(&Given::numbers);
  parse(&Given::counts);
  parse(&Given::bytes);
  parse(&Given::bounds);
  parse(&Given::shapes);
  weight_form_named(given.text());
}

void read_and_convert(std::string_view target, std::string_view data, Request options) {
  if (target == "arrays") {
    const std::string path = stored("in", data);
    save_npz(scratch("out.npz"),
             data.starts_with("PK") ? load_npz(path) : Arrays{{"x", load_npy(path)}});
  } else if (target == "labels") {
    const auto [extension, text] = head_and_rest(data);
    parse_labels(text, extension);
  } else if (target == "values") {
    parse_every_way({.value = std::string(data)});
  } else if (target == "text") {
    const auto read = [&](const ReadOptions& /*options*/) {
      return model_of(parse_graph(data, all_ops(), folder()));
    };
    options.target.onnx.reexport = true;
    options.check.verify = false;
    convert_file(ModelFile(PIPPIN_DEMO_MODEL).read_through(read), options);
  } else if (target == "pipeline") {
    options.edits.pipeline = data.starts_with("{")
                                 ? steps::parse_pipeline(data)
                                 : steps::Pipeline{.post = steps::parse_steps(data)};
    convert_file(PIPPIN_DEMO_MODEL, options);
  } else if (target == "sound") {
    sound_as(load_sound(stored("in.wav", data)), /*channels=*/1, /*rate=*/8000);
  } else if (target == "declarations") {
    const auto [name, settings] = head_and_rest(data);
    if (settings.size() % 2 == 0) set_option(options, "task", {"", "auto"});
    convert_file(model_beside(name, settings), options);
  } else if (target == "manifest") {
    const std::string asset = asset_of(metadata_with(kManifestKey, data));
    convert_file(asset, options);
    verify(ModelFile(PIPPIN_DEMO_MODEL), ModelFile(asset), {});
  } else if (target == "bundle") {
    convert_file(bundle_of(data), options);
  } else if (target == "coreai") {
    convert_file(asset_of(data), options);
  } else if (target == "program") {
    convert_file(package_of(data), options);
  } else {
    convert_file(target == "caffe2" ? nets_of(data) : stored("in", data), options);
  }
}

void run_with(std::string_view target, std::string_view data, const Request& options) {
  try {
    read_and_convert(target, data, options);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

void run(std::string_view target, std::string_view data) {
  static const std::vector<Request> all = ways();
  run_with(target, data, all[std::hash<std::string_view>()(data) % all.size()]);
}

void run_every_way(std::string_view target, std::string_view data) {
  for (const Request& options : ways()) run_with(target, data, options);
}

}  // namespace pippin::fuzz
