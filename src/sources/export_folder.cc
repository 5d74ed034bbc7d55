#include "sources/export_folder.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/lists.h"
#include "base/option.h"
#include "base/words.h"
#include "data/file_names.h"
#include "formats/onnx/read/read.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "ir/trial.h"
#include "sources/export_listing.h"
#include "sources/look_alikes.h"

namespace pippin {
namespace {

constexpr std::string_view kPastPrefix = "past_key_values";
constexpr std::string_view kPresentPrefix = "present";
constexpr std::string_view kEncoded = "encoder_hidden_states";

/// A folder, listed once for all the questions below.
struct ListedFolder {
  explicit ListedFolder(const std::string& folder) : path(folder), models(list_models(folder)) {}

  std::string path_of(const ListedModel& model) const { return path + "/" + model.file; }

  std::string path;
  std::vector<ListedModel> models;
};

/// The path of the first of these models that the folder has, in any variant. Empty if it has none.
std::string first_of(const ListedFolder& folder, std::initializer_list<const char*> bases) {
  for (const char* base : bases) {
    for (const ListedModel& model : folder.models) {
      if (model.objection.empty() && model.base == base) return folder.path_of(model);
    }
  }
  return {};
}

std::string encoder_in(const ListedFolder& folder) { return first_of(folder, {"encoder_model"}); }
std::string first_step_in(const ListedFolder& folder) {
  return first_of(folder, {"decoder_model", "decoder_model_merged"});
}
std::string later_step_in(const ListedFolder& folder) {
  return first_of(folder, {"decoder_with_past_model", "decoder_model_merged"});
}
std::string only_model_in(const ListedFolder& folder) {
  return first_of(folder,
                  {"model", "decoder_model_merged", "decoder_with_past_model", "decoder_model"});
}

/// By function, the files of a decoder that takes embeddings and of the models that make them.
/// Empty for any other folder.
std::vector<std::pair<std::string, std::string>> embedding_decoder_in(const ListedFolder& folder) {
  std::vector<std::pair<std::string, std::string>> files{
      {"decoder",
       first_of(folder, {"decoder_model_merged", "decoder_with_past_model", "decoder_model"})},
      {"embed_tokens", first_of(folder, {"embed_tokens"})}};
  if (files[0].second.empty() || files[1].second.empty() || !encoder_in(folder).empty()) return {};
  if (const std::string vision = first_of(folder, {"vision_encoder"}); !vision.empty())
    files.emplace_back("vision_encoder", vision);
  return files;
}

Model read_file(const std::string& path, ReadOptions options) {
  options.entry.clear();
  const FileRef file = MappedFile::open(path);
  return in_context(std::filesystem::path(path).filename().string(), [&] {
    const std::string_view look_alike = look_alike_of(as_text(file->bytes()));
    require(look_alike.empty(), "{}", look_alike);
    return onnx::read(file, options);
  });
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
Model read_projections(const ListedFolder& folder, const Type& encoded, const Folder* kernels) {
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

Model read_encoder(const ListedFolder& folder, const ReadOptions& options) {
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

Model read_later_step(const ListedFolder& folder, ReadOptions options,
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

Model read_decoder(const ListedFolder& folder, const ReadOptions& options) {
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

bool holds_pair(const ListedFolder& folder) {
  return !encoder_in(folder).empty() && !first_step_in(folder).empty() &&
         !later_step_in(folder).empty();
}

bool holds_one_model(const ListedFolder& folder) {
  return encoder_in(folder).empty() && !only_model_in(folder).empty() &&
         embedding_decoder_in(folder).empty();
}

/// The ONNX file of this function, or with this stem, be it a variant that is left out. Empty if
/// there is none.
std::string file_called(const ListedFolder& folder, const std::string& stem) {
  for (const auto& [function, file] : embedding_decoder_in(folder)) {
    if (function == stem) return file;
  }
  std::string path;
  for (const ListedModel& model : folder.models) {
    if (model.stem != stem || extension_of(model.file) != ".onnx") continue;
    if (path.empty() || model.objection.empty()) path = folder.path_of(model);
  }
  return path;
}

/// The decoder leaves the size of a convolution's memory free, and a long prefill fills it.
Model read_after_prefill(const ListedFolder& folder, ReadOptions options) {
  constexpr int64_t kLongPrompt = 64;
  const auto at_long_prompt = [&](const Port& port) {
    if (!port.type.is_ranked()) return InputSetting{port.type};
    Dims shape = port.type.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].is_static()) shape[axis] = axis + 1 < shape.size() ? 1 : kLongPrompt;
    }
    return InputSetting{port.type.with_shape(shape)};
  };
  std::vector<Port> filled =
      read_file(file_called(folder, "prefill"), {options.folder, at_long_prompt}).signature.outputs;
  std::erase_if(filled, [](const Port& port) { return !mentions(port.name, {".conv_states."}); });
  options.configure = [&filled, configure = options.configure](Port port) {
    const auto twin = std::ranges::find(filled, port.name,
                                        [](const Port& output) { return "input." + output.name; });
    if (twin != filled.end() && twin->type.is_static() && port.type.is_ranked() &&
        admits(port.type, to_ints(twin->type.shape())))
      port.type = port.type.with_shape(twin->type.shape());
    return configure ? configure(port) : InputSetting{port.type};
  };
  return read_file(file_called(folder, "decode"), options);
}

void tell_of_unused(const ListedFolder& folder, Notices& notices) {
  std::vector<std::string> used;
  if (holds_pair(folder)) {
    used = {encoder_in(folder), first_step_in(folder), later_step_in(folder)};
  } else if (holds_one_model(folder)) {
    used = {only_model_in(folder)};
  }
  for (const auto& [function, file] : embedding_decoder_in(folder)) used.push_back(file);
  std::vector<std::string> taken;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const ListedModel& model : folder.models) {
    if (!model.objection.empty()) {
      by_reason[model.objection].push_back(model.file);
    } else if (used.empty() || contains(used, folder.path_of(model))) {
      taken.push_back(model.file);
    } else {
      by_reason["not part of that model"].push_back(model.file);
    }
  }
  if (by_reason.empty()) return;
  std::vector<std::string> groups;
  for (const auto& [reason, files] : by_reason)
    groups.push_back(fmt::format("{} ({})", join(files), reason));
  notices.add("models_left_out",
              "{} is read from {}, and these are left out: {}. To convert one, give it as the "
              "source, or add it with {}",
              folder.path, first_few(taken), join(groups, "; "),
              Option{"function", "FILE", "NAME"});
}

}  // namespace

bool holds_prefill(const std::vector<std::string>& functions) {
  return functions == std::vector<std::string>{"decode", "prefill"};
}

void tell_of_models_left_out(const std::string& folder, Notices& notices) {
  tell_of_unused(ListedFolder(folder), notices);
}

std::vector<std::string> functions_in_export(const std::string& path) {
  const ListedFolder folder(path);
  if (holds_pair(folder)) return {"encoder", "decoder"};
  if (holds_one_model(folder)) return {"main"};
  std::vector<std::string> functions;
  for (const auto& [function, file] : embedding_decoder_in(folder)) functions.push_back(function);
  if (!functions.empty()) return functions;
  std::set<std::string> stems;
  for (const ListedModel& model : folder.models) {
    if (model.objection.empty()) stems.insert(model.stem);
  }
  return {stems.begin(), stems.end()};
}

Model read_export(const std::string& path, const std::vector<std::string>& functions,
                  const ReadOptions& options) {
  const ListedFolder folder(path);
  const std::string& name = options.entry.empty() ? functions.front() : options.entry;
  if (!contains(functions, name)) {
    const std::string file = file_called(folder, name);
    require(!file.empty(), "the folder has no function '{}'; it has {}", name, join(functions));
    return read_file(file, options);
  }
  Model model;
  if (holds_pair(folder)) {
    model = name == "encoder" ? read_encoder(folder, options) : read_decoder(folder, options);
  } else if (holds_prefill(functions) && name == functions.front()) {
    model = read_after_prefill(folder, options);
  } else {
    model = read_file(holds_one_model(folder) ? only_model_in(folder) : file_called(folder, name),
                      options);
  }
  tell_of_unused(folder, model.notices);
  if (functions.size() == 1) return model;
  model.function = name;
  model.functions = functions;
  return model;
}

}  // namespace pippin
