#include "targets/sequences.h"

#include "ops/sequence.h"

namespace pippin {

void spell_out_sequences(Model& model) {
  std::vector<Port> ports;
  Values results;
  for (size_t i = 0; i < model.graph.results.size(); ++i) {
    const Port& port = model.signature.outputs[i];
    Value value = model.graph.results[i];
    const auto* optional = value.produced_by<OptionalOp>();
    if (optional != nullptr && optional->kind == OptionalOp::Kind::kSome) value = value.operand(0);
    const std::optional<Values> items = items_of(value);
    if (items)
      model.notices.add("sequence_output", "output '{}' is a sequence, and becomes {} outputs",
                        port.name, items->size());
    const Values parts = items.value_or(Values{value});
    for (size_t index = 0; index < parts.size(); ++index) {
      const std::string suffix = items ? fmt::format(".{}", index) : "";
      Port& added = ports.emplace_back(port);
      added.type = parts[index].type();
      added.name += suffix;
      added.source_name += suffix;
      results.push_back(parts[index]);
    }
  }
  model.signature.outputs = ports;
  model.graph.results = results;
  tidy(model.graph);
}

}  // namespace pippin
