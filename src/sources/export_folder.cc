#include "sources/export_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file_set.h"
#include "base/words.h"
#include "formats/onnx/read/read.h"
#include "ir/inline.h"
#include "ir/ports.h"

namespace pippin {
namespace {

constexpr std::string_view kPastPrefix = "past_key_values";
constexpr std::string_view kPresentPrefix = "present";
constexpr std::string_view kEncoded = "encoder_hidden_states";

/// The first of the files that is there. Empty if none is.
std::string first_of(const std::string& folder, std::initializer_list<const char*> stems) {
  for (const char* stem : stems) {
    if (std::string path = fmt::format("{}/{}.onnx", folder, stem); is_file(path)) return path;
  }
  return {};
}

std::string encoder_in(const std::string& folder) { return first_of(folder, {"encoder_model"}); }
std::string first_step_in(const std::string& folder) {
  return first_of(folder, {"decoder_model", "decoder_model_merged"});
}
std::string later_step_in(const std::string& folder) {
  return first_of(folder, {"decoder_with_past_model", "decoder_model_merged"});
}
std::string only_model_in(const std::string& folder) {
  return first_of(folder,
                  {"model", "decoder_model_merged", "decoder_with_past_model", "decoder_model"});
}

Model read_file(const std::string& path, ReadOptions options) {
  options.entry.clear();
  return in_context(std::filesystem::path(path).filename().string(),
                    [&] { return onnx::read(MappedFile::open(path), options); });
}

bool is_cross_cache(const Port& port, std::string_view prefix) {
  return port.name.starts_with(prefix) && mentions(port.name, {".encoder."});
}

InputSetting with_cache_switch(const Port& port, bool uses_cache) {
  return {port.type, Tensor::scalar(uses_cache ? 1 : 0, DType::kBool).reshaped({1})};
}

/// Any value of the type serves for an input that only a batch size is taken from, or nothing.
InputSetting placeholder_for(const Port& port) {
  Shape shape;
  for (const Dim& size : port.type.shape()) shape.push_back(size.is_static() ? size.value() : 1);
  return {port.type, Tensor::zeros(port.type.dtype(), shape)};
}

/// What the decoder's first step makes of the encoder's result alone: the keys and the values.
Model read_projections(const std::string& folder, const Type& encoded, const Folder* kernels) {
  const auto configure = [&](const Port& port) {
    if (port.name == kCacheSwitch) return with_cache_switch(port, false);
    return port.name == kEncoded ? InputSetting{encoded} : placeholder_for(port);
  };
  Model model = read_file(first_step_in(folder), {kernels, configure});
  remove_outputs(model, [](const Port& port) { return !is_cross_cache(port, kPresentPrefix); });
  refuse_unless(model.signature.inputs.size() == 1 && !model.signature.outputs.empty(),
                "the decoder gives no keys and values for '{}'; export it with its caches",
                kEncoded);
  tidy(model.graph);
  return model;
}

Model read_encoder(const std::string& folder, const ReadOptions& options) {
  Model encoder = read_file(encoder_in(folder), options);
  tidy(encoder.graph);
  const ReadOptions as_they_are{options.folder};
  ModelBuilder whole(as_they_are);
  Values inputs;
  for (const Port& port : encoder.signature.inputs) inputs.push_back(whole.add_input(port));
  const Values results = inline_graph(whole.builder(), encoder.graph, inputs);
  for (size_t i = 0; i < results.size(); ++i)
    whole.add_output(encoder.signature.outputs[i], results[i]);

  const Model projections = read_projections(folder, results.front().type(), options.folder);
  const Values caches = inline_graph(whole.builder(), projections.graph, {results.front()});
  for (size_t i = 0; i < caches.size(); ++i) {
    const std::string name = std::string(kPastPrefix) +
                             projections.signature.outputs[i].name.substr(kPresentPrefix.size());
    add_state_input(whole, name, caches[i].type());
    add_state_output(whole, name, caches[i]);
  }
  Model model = whole.finish();
  model.format = encoder.format;
  model.metadata = encoder.metadata;
  model.op_counts = encoder.op_counts;
  model.notices = encoder.notices;
  return model;
}

Model read_later_step(const std::string& folder, ReadOptions options,
                      const std::set<std::string>& unused) {
  options.configure = [&unused, configure = options.configure](Port port) {
    if (port.name == kCacheSwitch) return with_cache_switch(port, true);
    if (unused.contains(port.name)) return placeholder_for(port);
    if (is_cross_cache(port, kPastPrefix)) port.role = Port::Role::kState;
    return configure ? configure(port) : InputSetting{port.type};
  };
  Model model = read_file(later_step_in(folder), options);
  remove_outputs(model, [](const Port& port) { return is_cross_cache(port, kPresentPrefix); });
  return model;
}

Model read_decoder(const std::string& folder, const ReadOptions& options) {
  Model declared = read_later_step(folder, {options.folder}, {});
  tidy(declared.graph);
  std::set<std::string> unused;
  for (const Value input : declared.graph.parameters()) {
    if (input.data().uses == 0) unused.insert(input.data().name);
  }

  Model model = read_later_step(folder, options, unused);
  for (const Port& port : std::vector(model.signature.inputs)) {
    if (!is_cross_cache(port, kPastPrefix)) continue;
    const size_t input = index_of(model.signature.inputs, port.name);
    model.signature.outputs.push_back({port.name + "_next", port.type});
    model.graph.results.push_back(model.graph.parameters()[input]);
    make_state(model, input, model.graph.results.size() - 1);
  }
  return model;
}

bool holds_pair(const std::string& folder) {
  return !encoder_in(folder).empty() && !first_step_in(folder).empty() &&
         !later_step_in(folder).empty();
}

}  // namespace

std::vector<std::string> functions_in_export(const std::string& folder) {
  if (holds_pair(folder)) return {"encoder", "decoder"};
  if (encoder_in(folder).empty() && !only_model_in(folder).empty()) return {"main"};
  std::set<std::string> stems;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".onnx") stems.insert(entry.path().stem().string());
  }
  return {stems.begin(), stems.end()};
}

Model read_export(const std::string& folder, const std::vector<std::string>& functions,
                  const ReadOptions& options) {
  const std::string& name = options.entry.empty() ? functions.front() : options.entry;
  require(contains(functions, name), "the folder has no function '{}'; it has {}", name,
          join(functions));
  const std::string own_file = first_of(folder, {name.c_str()});
  Model model = holds_pair(folder)
                    ? (name == "encoder" ? read_encoder : read_decoder)(folder, options)
                    : read_file(own_file.empty() ? only_model_in(folder) : own_file, options);
  if (functions.size() == 1) return model;
  model.function = name;
  model.functions = functions;
  return model;
}

}  // namespace pippin
