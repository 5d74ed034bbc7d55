#include "api/inspect.h"

#include "api/convert.h"
#include "api/options.h"
#include "api/tasks.h"
#include "base/lists.h"
#include "base/output.h"
#include "formats/coreml/container/versions.h"
#include "ir/text.h"
#include "passes/optimise.h"
#include "report/drawing.h"
#include "targets/coreai/backend.h"

namespace pippin {
namespace {

int64_t weight_bytes(const Graph& graph) {
  std::vector<Constant> constants;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Const>()) constants.push_back(op->value);
  });
  return Constant::stored_bytes(std::move(constants));
}

/// A file's name, for the format that suits the system.
std::string output_for(const std::string& system) {
  if (has_core_ai(system)) return "model.aimodel";
  return coreml::version_named(system).spec >= coreml::kIos15 ? "model.mlpackage" : "model.mlmodel";
}

void add_outlook(const ModelFile& file, const Request& request, Inspection& found, Model& shown) {
  Outlook outlook = try_conversion(file, request);
  found.target = outlook.target;
  found.obstacles = outlook.obstacles;
  found.placement = outlook.placement;
  found.notices.add(outlook.notices);
  const bool shows_passes = request.listing.optimised || !request.trace.stop_after.empty();
  if (shows_passes && outlook.model) shown = std::move(*outlook.model);
}

}  // namespace

Inspection inspect(const ModelFile& file, const Request& asked) {
  Request request = asked;
  if (!request.target.system.empty()) {
    request.target.path = output_for(request.target.system);
    request = with_task(file, request);
  }
  request = settled(request, kInspect);
  const Listing& listing = request.listing;
  if (request.target.system.empty()) {
    request.given.erase("carry");  // These two change the source itself.
    request.given.erase("function");
    check_features(request, kNoFeature);
  }
  Selection selection = request.selection;
  if (!request.edits.pipeline.empty())
    selection = {.outputs = selection.outputs, .entry = selection.entry};
  const std::vector<Function> variants = file.outline().variants_of(selection.entry);
  if (!variants.empty()) selection.entry = variants.front().name;
  Model model = load(whole_source(with_meanings(file, request.edits.roles), {},
                                  {.carried = request.edits.carried, .parts = request.edits.parts}),
                     selection, FreeSizes::kKeep);
  if (!listing.drawing.empty())
    require_writable(listing.drawing, chain(file.files().paths(), request.files_read));
  if (model.functions.size() <= 1) require_ports_of(request.edits.roles, {model.signature});
  tidy(model.graph);
  Inspection found{
      model.format,    model.signature, model.metadata, model.op_counts, weight_bytes(model.graph),
      request.notices, model.functions, model.function};
  found.notices.add(model.notices);
  found.obstacles = opaque_nodes(model.graph);
  if (listing.values) {
    found.values.emplace();
    for (const NamedValue& named : model.values) found.values->emplace_back(named.name, named.type);
  }
  if (!request.target.system.empty()) {
    add_outlook(file, request, found, model);
  } else if (listing.optimised) {
    optimise(model.graph);
  }
  if (listing.text) found.text = print_graph(model.graph);
  if (!listing.drawing.empty()) draw(model, listing.drawing);
  return found;
}

}  // namespace pippin
