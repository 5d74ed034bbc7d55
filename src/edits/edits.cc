#include "edits/edits.h"

#include <set>

#include "base/option.h"
#include "edits/with_steps.h"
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

void set_metadata(Metadata& metadata, const Metadata& given) {
  for (const auto field :
       {&Metadata::author, &Metadata::license, &Metadata::description, &Metadata::version}) {
    if (!(given.*field).empty()) metadata.*field = given.*field;
  }
  for (const auto& [key, value] : given.custom) metadata.custom[key] = value;
}

}  // namespace

ModelFile whole_source(const ModelFile& source, const Selection& selection, const Edits& edits) {
  ModelFile whole = with_chosen_inputs(source, selection);
  for (const auto& [name, part] : edits.parts) whole = whole.with_part(name, part);
  whole = with_carried_state(whole, edits.carried);
  return edits.pipeline.empty() ? whole : with_steps(whole, edits.pipeline, selection.outputs);
}

Pass interface_pass(const Edits& edits) {
  return {"interface", [&edits](Module& module) {
            for (Model& model : module.functions) {
              add_app_interface(model, edits.app);
              model.values.clear();
              tidy(model.graph);
            }
            name_ports(module, edits);
            set_metadata(module.main().metadata, edits.metadata);
            module.manifest().applied.weights = edits.weights_form;
            module.manifest().applied.bound.insert(edits.bound.begin(), edits.bound.end());
            return Obstacles();
          }};
}

Pass manifest_pass() {
  return {"manifest", [](Module& module) {
            store_manifest(module);
            return Obstacles();
          }};
}

}  // namespace pippin
