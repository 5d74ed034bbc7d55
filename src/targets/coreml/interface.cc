#include "targets/coreml/interface.h"

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "targets/coreml/usual_shapes.h"
#include "targets/sequences.h"

namespace pippin {
namespace {

Type passable(const Type& type, const Port& port, const InterfaceLimits& limits) {
  if (!type.is_ranked() || type.dtype() == DType::kString) return type;
  const bool keeps_half = type.dtype() == DType::kFloat16 && limits.has_fp16;
  const DType real = keeps_half ? DType::kFloat16 : DType::kFloat32;
  const DType dtype = port.is_state()          ? DType::kFloat16
                      : is_float(type.dtype()) ? real
                                               : DType::kInt32;
  return {dtype, type.rank() == 0 ? Dims{1} : type.shape()};
}

Value as_type(Value x, const Type& type) {
  return x.type() == type ? x : reshape(cast(x, type.dtype()), type.shape());
}

class InterfaceRewriter : public Rewriter {
 public:
  InterfaceRewriter(const Signature& signature, const InterfaceLimits& limits)
      : Rewriter(folder()), signature_(signature), limits_(limits) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    return as_type(builder().parameter(passable(old.type(), signature_.inputs[index], limits_),
                                       old.data().name),
                   old.type());
  }

  Value visit_result(size_t index, Value value) override {
    return as_type(value, passable(value.type(), signature_.outputs[index], limits_));
  }

  const Signature& signature_;
  const InterfaceLimits& limits_;
};

/// Returns whether any port changes.
bool fit_ports(std::vector<Port>& ports, std::string_view role, const InterfaceLimits& limits,
               Model& model, std::vector<Obstacle>& obstacles) {
  bool changed = false;
  for (Port& port : ports) {
    const std::string label = fmt::format("{} '{}'", role, port.name);
    const bool known = port.type.kind() != Type::Kind::kUnknown;
    if (known && (!port.type.is_tensor() || port.type.dtype() == DType::kString)) {
      obstacles.push_back({label, fmt::format("Core ML cannot pass {}", port.type)});
    }
    if (port.is_state() && !port.type.is_static())
      obstacles.push_back(
          {label, fmt::format("state needs a fixed shape, and this is {}", port.type)});
    const Type fitted = passable(port.type, port, limits);
    if (fitted == port.type) continue;
    std::vector<std::string> changes;
    // The summary shows that integers have 32 bits.
    if (fitted.dtype() != port.type.dtype() && port.type.dtype() != DType::kInt64)
      changes.push_back(fmt::format("{} becomes {}", port.type.dtype(), fitted.dtype()));
    if (port.type.rank() == 0) changes.emplace_back("the scalar becomes shape [1]");
    if (!changes.empty())
      model.notices.add({"port_retyped",
                         port.is_state() ? "state is kept in fp16"
                                         : fmt::format("{}: {}", label, join(changes, ", and "))});
    port.type = fitted;
    changed = true;
  }
  return changed;
}

}  // namespace

std::vector<Obstacle> fit_interface(Model& model, const InterfaceLimits& limits) {
  spell_out_sequences(model);
  std::vector<Obstacle> obstacles;
  const bool inputs_change = fit_ports(model.signature.inputs, "input", limits, model, obstacles);
  const bool outputs_change =
      fit_ports(model.signature.outputs, "output", limits, model, obstacles);
  if (inputs_change || outputs_change)
    model.graph = InterfaceRewriter(model.signature, limits).run(model.graph);
  return obstacles.empty() ? choose_usual_shapes(model) : obstacles;
}

}  // namespace pippin
