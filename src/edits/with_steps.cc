#include "edits/with_steps.h"

#include "formats/onnx/write/splice.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "sources/selection.h"

namespace pippin {
namespace {

/// For another graph, which lacks the values that an expression's symbols come from.
Type without_expressions(const Type& type) {
  if (!type.is_ranked()) return type;
  Dims shape = type.shape();
  for (Dim& size : shape) {
    const bool is_symbol =
        size.as_atom() != nullptr && size.as_atom()->kind == Dim::Atom::Kind::kSymbol;
    if (!size.is_static() && !is_symbol)
      size = Dim::fresh(std::max<int64_t>(size.lowest(), 0), size.highest());
  }
  return type.with_shape(shape);
}

std::vector<Port> declared_inputs(const ModelFile& file, const std::string& entry) {
  std::vector<Port> ports;
  const auto note = [&](const Port& port) {
    if (!port.is_state()) ports.push_back(port);
    return InputSetting{port.type};
  };
  try {
    return without_state(file.read({.configure = note, .entry = entry}).signature.inputs);
  } catch (const Error&) {
    // Free sizes may be to blame. If not, the reading at the steps' own types fails again.
    if (ports.empty()) throw;
  }
  return ports;
}

/// The model, read for the types of these inputs. Those that are constants leave its signature.
Model read_for(const ModelFile& file, const Values& inputs, const ReadOptions& options) {
  size_t next = 0;
  const auto configure = [&](const Port& declared) {
    if (declared.is_state())
      return options.configure ? options.configure(declared) : InputSetting{declared.type};
    const Value input = inputs.at(next++);
    return InputSetting{without_expressions(input.type()),
                        input.constant() != nullptr ? input.constant()->load() : Tensor()};
  };
  return file.read({.configure = configure, .strict = options.strict, .entry = options.entry});
}

/// Puts the model's nodes, or what stands for them, in the builder.
using Insertion = std::function<Values(Model& inner, Values inputs, Builder& b)>;

/// Of several parts, the first gets the steps before the model, and the last those after it.
steps::Pipeline steps_for(const steps::Pipeline& whole, const std::vector<std::string>& parts,
                          const std::string& entry) {
  if (parts.size() <= 1) return whole;
  if (entry.empty() || entry == parts.front()) return {.inputs = whole.inputs, .pre = whole.pre};
  return entry == parts.back() ? steps::Pipeline{.post = whole.post, .outputs = whole.outputs}
                               : steps::Pipeline();
}

/// The model's state passes by the steps.
Model read_wrapped(const ModelFile& source, const steps::Pipeline& pipeline,
                   const Insertion& insert, const ReadOptions& options) {
  ModelBuilder whole(options);
  Model inner;
  Values next_states;
  const auto call = [&](Values inputs) {
    inner = read_for(source, inputs, options);
    for (const Port& port : inner.signature.inputs) {
      if (port.is_state()) inputs.push_back(add_state_input(whole, port.name, port.type));
    }
    const Values results = insert(inner, inputs, whole.builder());
    const std::vector<Port> outputs = without_state(inner.signature.outputs);
    next_states = sublist(results, std::ssize(outputs));
    return std::pair(sublist(results, 0, std::ssize(outputs)), outputs);
  };
  steps::build(pipeline, declared_inputs(source, options.entry), call, whole);
  const std::vector<Port>& outputs = inner.signature.outputs;
  for (size_t i = 0; i < next_states.size(); ++i)
    whole.add_output(outputs[outputs.size() - next_states.size() + i], next_states[i]);

  Model model = whole.finish();
  model.format = inner.format;
  model.signature.labels = inner.signature.labels;
  model.metadata = inner.metadata;
  model.manifest = inner.manifest;
  model.op_counts = inner.op_counts;
  model.notices = inner.notices;
  model.function = inner.function;
  model.functions = inner.functions;
  return model;
}

/// Unless it `always` inserts, a function without steps is read as it is.
ModelFile wrapped(const ModelFile& source, steps::Pipeline pipeline, bool always,
                  Insertion insert) {
  return source.read_through([source, always, pipeline = std::move(pipeline),
                              insert = std::move(insert)](const ReadOptions& options) {
    const steps::Pipeline own = steps_for(pipeline, source.parts(), options.entry);
    return own.empty() && !always ? source.read(options)
                                  : read_wrapped(source, own, insert, options);
  });
}

}  // namespace

ModelFile with_steps(const ModelFile& source, steps::Pipeline pipeline,
                     std::vector<std::string> cuts) {
  return wrapped(source, std::move(pipeline), /*always=*/false,
                 [cuts = std::move(cuts)](Model& inner, Values inputs, Builder& b) {
                   if (!cuts.empty()) cut_at(inner, cuts);
                   tidy(inner.graph);
                   std::erase_if(inputs, [](Value input) { return input.constant() != nullptr; });
                   return inline_graph(b, inner.graph, inputs);
                 });
}

ModelFile with_steps_around_source(const ModelFile& source, steps::Pipeline pipeline) {
  return wrapped(source, std::move(pipeline), /*always=*/true,
                 [](const Model& inner, const Values& inputs, Builder& b) {
                   onnx::SourceGraph stand_in;
                   for (const Port& port : inner.signature.outputs)
                     stand_in.results.push_back(without_expressions(port.type));
                   b.set_source(nullptr);
                   return b.add_node(stand_in, inputs);
                 });
}

}  // namespace pippin
