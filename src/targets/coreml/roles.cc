#include "targets/coreml/roles.h"

#include "base/lists.h"
#include "base/option.h"
#include "edits/image_form.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "targets/classifiers.h"

namespace pippin {
namespace {

using Role = Port::Role;

/// Gives the parameters the types of the ports.
class Retyper : public Rewriter {
 public:
  explicit Retyper(const Signature& signature) : Rewriter(folder()), signature_(signature) {}

 protected:
  Value visit_parameter(size_t index, Value old) override {
    return builder().parameter(signature_.inputs[index].type, old.data().name);
  }

  const Signature& signature_;
};

Value without_rounding(Value pixels) {
  Value x = pixels.produced_by<Cast>() != nullptr ? pixels.operand(0) : pixels;
  const auto* bounds = x.produced_by<Activation>();
  if (bounds != nullptr && bounds->kind == Activation::Kind::kClip && bounds->alpha == 0 &&
      bounds->beta == 255)
    x = x.operand(0);
  const auto* rounding = x.produced_by<Unary>();
  return rounding != nullptr && rounding->kind == Unary::Kind::kRound ? x.operand(0) : x;
}

class RoleRewriter : public Retyper {
 public:
  using Retyper::Retyper;

 private:
  Value visit_parameter(size_t index, Value old) override {
    const Value parameter = Retyper::visit_parameter(index, old);
    if (!signature_.inputs[index].is_image()) return parameter;
    return pixels_.emplace_back(cast(parameter, old.dtype()));
  }

  /// An image's floats are whole already.
  Values visit(const Node& old, const Values& inputs) override {
    if (old.as<Cast>() == nullptr || !contains(pixels_, inputs[0]) ||
        inputs[0].producer() == nullptr)
      return copy(old, inputs);
    return {cast(inputs[0].operand(0), old.output().dtype())};
  }

  Value visit_result(size_t index, Value value) override {
    const Port& port = signature_.outputs[index];
    if (port.role == Role::kArray || port.role == Role::kState) return value;
    return cast(port.is_image() ? without_rounding(value) : value, DType::kFloat32);
  }

  Values pixels_;
};

size_t find_role(const std::vector<Port>& ports, Role role) {
  return std::find_if(ports.begin(), ports.end(),
                      [&](const Port& port) { return port.role == role; }) -
         ports.begin();
}

void suggest_image_input(Model& model) {
  const std::vector<Port>& inputs = model.signature.inputs;
  if (inputs.empty() || !describes_its_pixels(model) ||
      std::any_of(inputs.begin(), inputs.end(), std::mem_fn(&Port::is_image)))
    return;
  model.notices.add("image_suggested",
                    "the model says how to scale pixels; with {} an app can hand it a picture",
                    Option{"image", inputs.front().name_in_source()});
}

}  // namespace

void update_output_types(Model& model) {
  for (size_t i = 0; i < model.graph.results.size(); ++i)
    model.signature.outputs[i].type = model.graph.results[i].type();
}

void leave_roles_to_core_ml(Model& model) {
  Signature& signature = model.signature;
  const auto has_role = [](const Port& port) { return port.role != Role::kArray; };
  if (std::ranges::none_of(chain(signature.inputs, signature.outputs), has_role)) return;
  if (signature.labels) {
    const size_t scores = find_role(signature.outputs, Role::kScores);
    refuse_unless(scores < signature.outputs.size(),
                  "a classifier needs its scores among the outputs");
    add_missing_label(model);
    model.graph.results[find_role(signature.outputs, Role::kLabel)] = model.graph.results[scores];
    tidy(model.graph);
    if (model.graph.results[scores].dim(0) != 1) take_one_example(model);
  }
  for (Port& port : signature.inputs) {
    if (!port.is_image()) continue;
    refuse_unless(port.type.dtype() == DType::kUInt8, "images of {} cannot be written",
                  port.type.dtype());
    port.type = port.type.with_dtype(DType::kFloat32);
  }
  for (const Port& port : signature.outputs) {
    refuse_unless(!port.is_image() || port.type.dtype() == DType::kUInt8,
                  "images of floats cannot be written");
  }
  model.graph = RoleRewriter(signature).run(model.graph);
  update_output_types(model);
}

void add_missing_label(Model& model) {
  std::vector<Port>& ports = model.signature.outputs;
  if (!model.signature.labels || find_role(ports, Role::kLabel) < ports.size()) return;
  model.graph.results.push_back(model.graph.results.at(find_role(ports, Role::kScores)));
  ports.push_back(
      {.name = kPredictedName, .type = model.graph.results.back().type(), .role = Role::kLabel});
}

void take_one_example(Model& model) {
  constexpr const char* kBuiltIn =
      "this kind of Core ML model takes one example, but the batch size {} is built into the "
      "graph; set it to 1 with {}";
  const Dim batch = model.graph.results.front().dim(0);
  for (Port& port : model.signature.inputs) {
    if (!port.type.is_ranked() || port.type.rank() == 0 || port.type.shape()[0] != batch) continue;
    port.type = port.type.with_shape(chain({1}, sublist(port.type.shape(), 1)));
    port.shapes.clear();
  }
  try {
    model.graph = Retyper(model.signature).run(model.graph);
  } catch (const Error&) {
    refuse(kBuiltIn, batch, Option{"shape"});
  }
  for (const Value result : model.graph.results)
    refuse_unless(result.rank() > 0 && result.dim(0) == 1, kBuiltIn, batch, Option{"shape"});
  update_output_types(model);
  model.notices.add(
      "one_example",
      "this kind of Core ML model takes one example at a time, so the batch size {} becomes 1",
      batch);
}

void hand_roles_to_core_ml(Model& model, const std::string& predicted_name) {
  suggest_image_input(model);
  recognise_classifier(model, /*has_classical_forms=*/false);
  leave_roles_to_core_ml(model);
  name_prediction(model.signature, predicted_name);
}

}  // namespace pippin
