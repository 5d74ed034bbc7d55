#include "targets/coreml/network/classical.h"

#include "base/lists.h"
#include "formats/coreml/program/write/write.h"
#include "ir/rewriter.h"
#include "passes/optimise.h"
#include "runtime/evaluate.h"
#include "targets/coreml/network/legalise.h"
#include "targets/coreml/roles.h"

namespace pippin {
namespace {

wire::Writer as_network(Model part, const coreml::Version& version) {
  tidy(part.graph);
  part.graph = Rewriter(folder()).run(part.graph);
  optimise(part.graph);
  std::vector<Obstacle> obstacles = legalise_network(part, version);
  if (obstacles.empty()) {
    for (Port& port : part.signature.inputs) port.type = port.type.with_dtype(DType::kFloat64);
    for (Port& port : part.signature.outputs) port.type = port.type.with_dtype(DType::kFloat64);
    coreml::Network network = coreml::write_network(part, version, {});
    if (network.obstacles.empty()) return network.model;
    obstacles = network.obstacles;
  }
  refuse("a part that has no classical form cannot be a network either:\n{}", describe(obstacles));
}

bool has_many_examples(const Model& model) {
  const auto has_rows = [](const Port& port) {
    return port.type.is_ranked() && port.type.rank() >= 2 && port.type.shape()[0] != 1;
  };
  return std::ranges::any_of(model.signature.inputs, has_rows);
}

}  // namespace

coreml::ClassicalModel as_classical_model(Model& model, const coreml::Version& version,
                                          const std::string& predicted_name) {
  refuse_unless(
      std::ranges::none_of(chain(model.signature.inputs, model.signature.outputs), &Port::is_image),
      "a classical model takes no images");
  if (has_many_examples(model)) take_one_example(model);
  add_missing_label(model);
  name_prediction(model.signature, predicted_name);
  coreml::make_names_legal(model.signature);
  model.notices.add("one_example",
                    "Core ML's classical models take one example, and their numbers are doubles");
  return coreml::write_classical(model, version,
                                 [&](Model part) { return as_network(std::move(part), version); });
}

}  // namespace pippin
