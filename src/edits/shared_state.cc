#include "edits/shared_state.h"

#include "decoders/caches.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

class StateLengthener : public Rewriter {
 public:
  explicit StateLengthener(const Signature& longest) : Rewriter(folder()), longest_(longest) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    const Port& port = longest_.inputs[index];
    if (!port.is_state()) return Rewriter::visit_parameter(index, old);
    refuse_unless(old.data().uses == 0, "it reads the state '{}', so give it one length",
                  port.name);
    return builder().parameter(port.type, old.data().name);
  }

  Value visit_result(size_t index, Value value) override {
    const Port& port = longest_.outputs[index];
    if (!port.is_state()) return value;
    for (int64_t axis = 0; axis < value.rank(); ++axis) {
      const Dim missing = port.type.shape()[axis] - value.dim(axis);
      if (missing != 0) value = pad_axis(value, axis, 0, missing);
    }
    return value;
  }

  const Signature& longest_;
};

}  // namespace

void declare_state_alike(Module& module) {
  std::vector<Port> all;
  for (const Model& model : module.functions) {
    for (const Port& port : model.signature.inputs) {
      if (port.is_state() && index_of(all, port.name) == all.size()) all.push_back(port);
    }
  }
  for (Model& model : module.functions) {
    std::vector<Port> missing = all;
    auto& [inputs, outputs, labels] = model.signature;
    std::erase_if(missing, [&model](const Port& port) {
      return index_of(model.signature.inputs, port.name) < model.signature.inputs.size();
    });
    if (missing.empty() || missing.size() == all.size()) continue;

    Builder b(folder());
    Values arguments;
    for (const Value old : model.graph.parameters())
      arguments.push_back(b.parameter(old.type(), old.data().name));
    Values results = inline_graph(b, model.graph, arguments);
    for (const Port& port : missing) {
      results.push_back(b.parameter(port.type));
      inputs.push_back(port);
      outputs.push_back({.name = port.name + "_next", .type = port.type, .role = port.role});
    }
    model.values.clear();
    model.graph = b.finish(results);
  }
}

void pad_state_like(Model& encoder, const Signature& longest) {
  encoder.values.clear();
  tidy(encoder.graph);
  encoder.graph = StateLengthener(longest).run(encoder.graph);
  Signature& own = encoder.signature;
  for (size_t i = without_state(own.inputs).size(); i < own.inputs.size(); ++i)
    own.inputs[i].type = own.outputs[state_output_of(own, i)].type = longest.inputs[i].type;
}

}  // namespace pippin
