#include "ir/model.h"

#include "ir/rewriter.h"

namespace pippin {

Model Model::clone(const Folder* folder) const {
  return {.format = format,
          .graph = Rewriter(folder).run(graph),
          .signature = signature,
          .metadata = metadata,
          .op_counts = op_counts,
          .notices = notices,
          .function = function,
          .functions = functions,
          .manifest = manifest,
          .has_exact_ranks = has_exact_ranks};
}

Value ModelBuilder::add_input(Port port) {
  const InputSetting setting =
      options_.configure ? options_.configure(port) : InputSetting{port.type};
  const Value value =
      setting.value ? builder_.constant(setting.value) : builder_.parameter(setting.type);
  name(value, port.name);
  if (!setting.value) {
    if (setting.type != port.type) port.shapes.clear();
    port.type = setting.type;
    model_.signature.inputs.push_back(std::move(port));
  }
  return value;
}

void ModelBuilder::add_output(Port port, Value value) {
  port.type = value.type();
  model_.signature.outputs.push_back(std::move(port));
  results_.push_back(value);
}

void ModelBuilder::name(Value value, const std::string& name, bool in_region) {
  if (value.data().name.empty()) value.data().name = name;
  if (!in_region) {
    model_.values.push_back({name, value.type(), value});
    return;
  }
  // A loop's body is read more than once, and its values may change their shapes on the way.
  const auto [entry, is_new] = region_values_.try_emplace(name, model_.values.size());
  if (is_new) {
    model_.values.push_back({name, value.type(), Value()});
    return;
  }
  Type& known = model_.values[entry->second].type;
  try {
    known = either(known, value.type());
  } catch (const Error&) {
    known = Type();  // Two branches use the name for different things.
  }
}

Model ModelBuilder::finish() {
  model_.graph = builder_.finish(results_);
  return std::move(model_);
}

}  // namespace pippin
