#include "api/read_back.h"

#include "base/by_name.h"
#include "base/lists.h"
#include "ir/ports.h"
#include "sources/model_file.h"
#include "verification/inputs/shapes.h"

namespace pippin {
namespace {

/// A reader may need fixed sizes for a node that breaks no rule.
Obstacles unreadable_at_fixed_sizes(const ModelFile& file, const Model& written,
                                    const Signature& asked) {
  const std::vector<Port>& ports =
      file.format().declares_input_types ? written.signature.inputs : asked.inputs;
  const InputShapes shapes = typical_shapes(ports);
  const ByName<Port> by_name(ports);
  const auto configure = [&](const Port& port) {
    const Port* twin = by_name.find(port.name);
    if (twin == nullptr || !twin->type.is_ranked()) return InputSetting{port.type};
    const Shape& usual =
        twin->usual_shape.empty() ? shapes[twin - ports.data()] : twin->usual_shape;
    return InputSetting{twin->type.with_shape(to_dims(usual))};
  };
  Model model = file.read({.configure = configure, .strict = true, .entry = written.function});
  tidy(model.graph);
  return opaque_nodes(model.graph);
}

Model read_strictly(const ModelFile& file, const std::string& function, bool may_hold_foreign_nodes,
                    const Signature& asked) {
  try {
    Model model = file.read({.strict = true, .entry = function});
    model.values.clear();
    tidy(model.graph);
    if (may_hold_foreign_nodes || file.format().has_computed_attributes ||
        opaque_nodes(model.graph).empty())
      return model;
    const Obstacles breaches = unreadable_at_fixed_sizes(file, model, asked);
    refuse_unless(breaches.empty(), "\n{}", describe(breaches));
    return model;
  } catch (const Error& error) {
    std::string_view cause = error.what();
    if (cause.starts_with(file.path() + ": ")) cause.remove_prefix(file.path().size() + 2);
    refuse("the converted model would break a rule of its format, so it is not written: {}", cause);
  }
}

void take_written_ranges(Port& port, const Port& written, Notices& notices) {
  if (!port.type.is_ranked() || !written.type.is_ranked() ||
      port.type.rank() != written.type.rank())
    return;
  Dims shape = port.type.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& size = written.type.shape()[axis];
    if (shape[axis].is_static() || size.lowest() <= shape[axis].lowest()) continue;
    notices.add("range_from_one",
                "input '{}': the format has no empty arrays, so the range of axis {} starts at "
                "{}, not at {}",
                port.name, axis, size.lowest(), shape[axis].lowest());
    const Dim::Atom* symbol = shape[axis].as_atom();
    shape[axis] =
        Dim::symbol(symbol != nullptr ? symbol->name : "", size.lowest(), shape[axis].highest());
  }
  port.type = port.type.with_shape(shape);
}

/// A file may stack the states of a decoder's layers.
void take_written_states(Signature& signature, const Signature& written) {
  const auto states_in = [](const std::vector<Port>& ports) {
    return sublist(ports, std::ssize(without_state(ports)));
  };
  signature.inputs = chain(without_state(signature.inputs), states_in(written.inputs));
  signature.outputs = chain(without_state(signature.outputs), states_in(written.outputs));
}

}  // namespace

void read_back(const std::string& path, bool may_hold_foreign_nodes, Conversion& done) {
  const ModelFile file(path);
  const Model main = read_strictly(file, "", may_hold_foreign_nodes, done.signature);
  for (size_t i = 1; i < main.functions.size(); ++i)
    read_strictly(file, main.functions[i], may_hold_foreign_nodes, done.signature);
  done.functions = main.functions;
  if (main.manifest.decoding) take_written_states(done.signature, main.signature);

  const ByName<Port> written(main.signature.inputs);
  for (Port& port : done.signature.inputs) {
    if (!file.format().has_no_empty_shapes || port.type.is_static()) continue;
    if (const Port* twin = written.find(port.name)) take_written_ranges(port, *twin, done.notices);
  }
}

}  // namespace pippin
