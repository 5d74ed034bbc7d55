#include "api/inspect.h"

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "ir/text.h"
#include "passes/optimise.h"
#include "report/drawing.h"
#include "targets/coreml/placement.h"

namespace pippin {
namespace {

int64_t weight_bytes(const Graph& graph) {
  int64_t bits = 0;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Const>()) bits += op->value.size() * bit_width(op->value.dtype());
  });
  return bits / 8;
}

/// Goes the way of `convert` itself, so that the two cannot disagree.
Outlook outlook_for(const ModelFile& file, const InspectOptions& options) {
  const bool has_programs = coreml::version_named(options.target).spec >= coreml::kIos15;
  const ConvertOptions conversion{has_programs ? "model.mlpackage" : "model.mlmodel",
                                  options.target, options.precision, options.selection};
  try {
    Outlook outlook = try_conversion(load(file, options.selection, FreeSizes::kSettle), conversion);
    // Weights are checked as they are narrowed, which would be as they are written.
    for_each_node(outlook.model.graph, [](const Node& node) {
      const Constant* weights = node.output().constant();
      if (weights != nullptr && weights->dtype() == DType::kFloat16) weights->stream([](Bytes) {});
    });
    return outlook;
  } catch (const Error& error) {
    return {options.target, {}, {{"the model", error.what()}}};
  }
}

}  // namespace

Inspection inspect(const ModelFile& file, const InspectOptions& options) {
  Model model = load(file, options.selection, FreeSizes::kKeep);
  tidy(model.graph);
  Inspection found{model.format,    model.signature,           model.metadata,
                   model.op_counts, weight_bytes(model.graph), model.notices};
  found.obstacles = opaque_nodes(model.graph);
  if (options.values) {
    found.values.emplace();
    for (const NamedValue& named : model.values) found.values->emplace_back(named.name, named.type);
  }
  if (!options.target.empty()) {
    Outlook outlook = outlook_for(file, options);
    found.target = outlook.target;
    found.obstacles = outlook.obstacles;
    if (found.obstacles.empty() && coreml::version_named(options.target).spec >= coreml::kIos15)
      found.off_neural_engine = likely_off_neural_engine(outlook.model);
    for (const std::string& notice : outlook.model.notices) {
      if (!contains(found.notices, notice)) found.notices.push_back(notice);
    }
    if (options.optimised && !outlook.model.graph.results.empty()) model = std::move(outlook.model);
  } else if (options.optimised) {
    optimise(model.graph);
  }
  if (options.text) found.text = print_graph(model.graph);
  if (!options.drawing.empty()) draw(model, options.drawing);
  return found;
}

}  // namespace pippin
