#include "targets/coreai/interface.h"

#include "base/lists.h"
#include "base/option.h"
#include "edits/app.h"
#include "formats/coreai/write/write.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "runtime/evaluate.h"
#include "targets/classifiers.h"
#include "targets/coreai/narrow.h"
#include "targets/sequences.h"

namespace pippin {
namespace {

using Role = Port::Role;

/// Replaces one result, which is a classifier's scores, by the place of the best.
class BestPosition : public Rewriter {
 public:
  explicit BestPosition(size_t result) : Rewriter(folder()), result_(result) {}

 private:
  Value visit_result(size_t index, Value value) override {
    return index == result_ ? cast(arg_max(value, -1), DType::kInt32) : value;
  }

  size_t result_;
};

/// Core AI has no strings, so a label that is one becomes its index in the list.
void number_the_label(Model& model) {
  std::vector<Port>& ports = model.signature.outputs;
  const auto label = std::ranges::find(ports, Role::kLabel, &Port::role);
  const auto scores = std::ranges::find(ports, Role::kScores, &Port::role);
  if (label == ports.end() || scores == ports.end() || label->type.dtype() != DType::kString)
    return;
  const size_t index = label - ports.begin();
  model.graph.results[index] = model.graph.results[scores - ports.begin()];
  tidy(model.graph);
  model.graph = BestPosition(index).run(model.graph);
  label->type = model.graph.results[index].type();
}

/// A position in a list stands for the label of a declared classifier, but not for a model's own
/// text.
Obstacles text_outputs(const Model& model) {
  Obstacles obstacles;
  for (const Port& port : model.signature.outputs) {
    if (port.role != Role::kLabel || port.type.dtype() != DType::kString) continue;
    obstacles.push_back({fmt::format("output '{}'", port.name),
                         "Core AI has no text; a .mlpackage or a .mlmodel can give text labels"});
  }
  return obstacles;
}

void tell_of_plain_ports(Model& model) {
  for (const Port& port : model.signature.inputs) {
    if (!port.is_image() || coreai::is_writable_image(port)) continue;
    model.notices.add(
        "port_is_array",
        "input '{}': Core AI's images are in colour and of one size, so it is an array {}",
        port.name, port.type);
  }
  for (const Port& port : model.signature.outputs) {
    if (port.is_image())
      model.notices.add("port_is_array", "output '{}': the image is an array {}", port.name,
                        port.type);
    if (port.role == Role::kScores)
      model.notices.add("port_is_array",
                        "Core AI has no classifiers: '{}' is an array, the labels are listed in "
                        "metadata.json, and a predicted name is given as its index in that list",
                        port.name);
  }
}

Obstacles unpassable(const std::vector<Port>& ports, std::string_view side) {
  Obstacles obstacles;
  for (const Port& port : ports) {
    if (port.type.kind() == Type::Kind::kUnknown) continue;  // Its producer is the obstacle.
    const std::string label = fmt::format("{} '{}'", side, port.name);
    if (const Legality verdict = coreai::check_type(port.type)) {
      obstacles.push_back({label, verdict->reason});
    } else if (!port.type.is_ranked() && side == "input") {
      obstacles.push_back({label, "its rank is not known"});
    }
  }
  return obstacles;
}

Obstacles empty_outputs(const Signature& signature) {
  Obstacles obstacles;
  for (const Port& port : signature.outputs) {
    if (!port.type.is_ranked() || !contains(port.type.shape(), 0)) continue;
    obstacles.push_back({fmt::format("output '{}'", port.name),
                         fmt::format("an empty output is reported to abort off the CPU; {} keeps "
                                     "it, for the CPU alone",
                                     Option{"cpu-only"})});
  }
  return obstacles;
}

}  // namespace

Obstacles fit_core_ai_interface(Model& model, const std::string& predicted_name,
                                const CoreAiOptions& options) {
  const bool is_declared_classifier = static_cast<bool>(model.signature.labels);
  recognise_classifier(model, /*has_classical_forms=*/false);
  if (Obstacles text = text_outputs(model); !text.empty() && !is_declared_classifier) return text;
  number_the_label(model);
  name_prediction(model.signature, predicted_name);
  spell_out_sequences(model);
  tell_of_plain_ports(model);
  Obstacles obstacles = chain(unpassable(model.signature.inputs, "input"),
                              unpassable(model.signature.outputs, "output"));
  if (!obstacles.empty() || options.cpu_only) return obstacles;
  narrow_core_ai_ports(model);
  return empty_outputs(model.signature);
}

}  // namespace pippin
