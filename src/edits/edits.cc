#include "edits/edits.h"

#include <set>

#include "base/option.h"
#include "data/feeds.h"
#include "decoders/caches.h"
#include "edits/detector.h"
#include "edits/preview.h"
#include "edits/with_steps.h"
#include "ir/ports.h"
#include "manifest/storage.h"

namespace pippin {
namespace {

void for_each_port(Module& module, const std::function<void(Port&)>& visit) {
  for (Model& model : module.functions) {
    std::ranges::for_each(model.signature.inputs, visit);
    std::ranges::for_each(model.signature.outputs, visit);
  }
}

void require_ports(const std::map<std::string, std::string>& by_name, std::string_view option,
                   const std::set<std::string>& names) {
  for (const auto& [name, text] : by_name) {
    require(names.contains(name), "{}: there is no input or output '{}'; there are: {}",
            Option{option}, name, join(names));
  }
}

void name_ports(Module& module, const Edits& edits) {
  std::set<std::string> names;
  std::map<std::string, std::string> old_by_new;
  for_each_port(module, [&](Port& port) {
    names.insert(port.name);
    port.source_name = port.name;
    if (edits.renames.contains(port.name)) port.name = edits.renames.at(port.name);
    const std::string& holder = old_by_new.emplace(port.name, port.source_name).first->second;
    require(holder == port.source_name, "{} gives '{}' and '{}' the same name", Option{"rename"},
            holder, port.source_name);
  });
  require_ports(edits.renames, "rename", names);
  for_each_port(module, [&](Port& port) {
    names.insert(port.name);
    for (const std::string& name : {port.source_name, port.name}) {
      if (edits.descriptions.contains(name)) port.description = edits.descriptions.at(name);
    }
  });
  require_ports(edits.descriptions, "describe", names);
}

void strip_metadata(Model& model) {
  model.metadata = {};
  for (Port& port : model.signature.inputs) {
    if (!port.means(Meaning::kPastLength)) port.description.clear();
  }
  for (Port& port : model.signature.outputs) port.description.clear();
}

Applied asked_for(const Edits& edits, const Selection& selection) {
  Applied applied{.carried = edits.carried};
  if (edits.pipeline.empty()) {
    applied.cuts = selection.outputs;
  } else {
    applied.steps.emplace(edits.steps_as_given).cuts = selection.outputs;
  }
  for (const auto& [name, binding] : selection.bindings) {
    if (binding.is_list) applied.bound[name] = binding.list_text();
  }
  return applied;
}

void make_interface(Module& module, const Edits& edits, Applied applied) {
  applied.bound.merge(module.manifest().applied.bound);
  for (Model& model : module.functions) {
    model.manifest.applied = {};
    add_app_interface(model, options_of_function(edits.app, model, module));
    if (edits.strips_metadata) strip_metadata(model);
    add_preview(model, edits.app.preview, edits.app.labels);
    applied.images.merge(model.manifest.applied.images);
    if (applied.scores.empty()) applied.scores = model.manifest.applied.scores;
    model.values.clear();
    tidy(model.graph);
  }
  module.manifest().applied = std::move(applied);
  if (!edits.task.empty()) {
    module.manifest().task = edits.task;
    module.manifest().token_rules = edits.token_rules;
  }
  module.manifest().parts.clear();
  module.manifest().files.clear();
  for (const auto& [path, file] : edits.files) module.manifest().files.push_back(path);
  name_ports(module, edits);
  Metadata& metadata = module.main().metadata;
  for (const auto& [field, text] : edits.metadata_fields) metadata.*field = text;
  for (const auto& [key, text] : edits.custom_metadata) metadata.custom[key] = text;
}

/// The outputs of a converted model that are none of the source's are values inside it.
void cut_like(Model& source, const std::vector<Port>& converted, const Applied& applied) {
  if (!applied.cuts.empty()) return cut_at(source, applied.cuts);
  const ByName<Port> own(source.signature.outputs);
  std::vector<std::string> names;
  bool is_inner = false;
  for (const Port& port : without_state(converted)) {
    const std::string& name = port.name_in_source();
    const bool is_own = owner_of(name, own) != nullptr;
    if (!is_own && is_of_classifier(port) && name != applied.scores) continue;
    names.push_back(name);
    is_inner = is_inner || !is_own;
  }
  if (is_inner && !applied.detector) cut_at(source, names);
}

}  // namespace

ModelFile whole_source(const ModelFile& source, const Selection& selection, const Edits& edits) {
  ModelFile whole = with_chosen_inputs(source, selection);
  for (const auto& [name, part] : edits.parts) whole = whole.with_part(name, part);
  whole = with_carried_state(whole, edits.carried);
  return edits.pipeline.empty() ? whole : with_steps(whole, edits.pipeline, selection.outputs);
}

Pass interface_pass(const Edits& edits, const Selection& selection) {
  return {"interface", [&edits, applied = asked_for(edits, selection)](Module& module) {
            make_interface(module, edits, applied);
            return Diagnostics();
          }};
}

ModelFile with_edits_of(const ModelFile& source, const Model& converted) {
  const Applied& applied = converted.manifest.applied;
  const std::vector<Port>& outputs = converted.signature.outputs;
  std::vector<std::string> inputs;
  for (const Port& port : converted.signature.inputs) inputs.push_back(port.name_in_source());
  for (const auto& [name, numbers] : applied.bound) inputs.push_back(name);
  // The first release handed a converted source's own pairs on.
  const bool carries_already =
      !source.outline().functions.empty() && converted.manifest.written_by == "0.1.0";
  const ModelFile carrying =
      with_carried_state(source.overriding(inputs), carries_already ? Carried() : applied.carried);

  const bool passes_state = !keeps_state(converted.signature);
  const ModelFile cut =
      carrying.read_through([carrying, outputs, applied, passes_state](const ReadOptions& options) {
        Model model = carrying.read(options);
        if (passes_state) pass_state_unless_kept(model, /*output_keeps_state=*/false);
        cut_like(model, outputs, applied);
        return model;
      });
  const ModelFile with_interface = with_interface_of(cut, converted);
  if (!applied.detector) return with_interface;
  return with_interface.read_through(
      [with_interface, outputs, detector = *applied.detector](const ReadOptions& options) {
        Model model = with_interface.read(options);
        model.values.clear();
        tidy(model.graph);
        const int64_t classes = outputs.at(0).type.shape().back().value();
        arrange_for_vision(model, detector, classes + (detector.background ? 1 : 0));
        suppress_as_vision(model, detector, outputs);
        return model;
      });
}

std::vector<std::string> shipped_metadata(const Model& source, const Edits& edits) {
  constexpr std::array kFields{
      std::pair("author", &Metadata::author), std::pair("license", &Metadata::license),
      std::pair("description", &Metadata::description), std::pair("version", &Metadata::version)};
  std::vector<std::string> names;
  if (edits.strips_metadata) return names;
  for (const auto& [name, field] : kFields) {
    const auto replaces = [&field = field](const auto& given) { return given.first == field; };
    if (!(source.metadata.*field).empty() && std::ranges::none_of(edits.metadata_fields, replaces))
      names.emplace_back(name);
  }
  for (const auto& [key, text] : source.metadata.custom) {
    if (!edits.custom_metadata.contains(key) && !key.starts_with("com.pippin."))
      names.push_back(key);
  }
  const auto is_described = [](const Port& port) {
    return !port.description.empty() && !port.means(Meaning::kPastLength);
  };
  if (std::ranges::any_of(chain(source.signature.inputs, source.signature.outputs), is_described))
    names.emplace_back("the descriptions of ports");
  return names;
}

Pass manifest_pass() {
  return {"manifest", [](Module& module) {
            store_manifest(module);
            return Diagnostics();
          }};
}

}  // namespace pippin
