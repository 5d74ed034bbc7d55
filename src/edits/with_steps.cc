#include "edits/with_steps.h"

#include <unordered_map>

#include "formats/onnx/write/splice.h"
#include "sources/selection.h"

namespace pippin {
namespace {

/// Adds a graph's nodes to another builder.
class Inliner {
 public:
  explicit Inliner(Builder& b) : b_(b) {}

  Values call(const Graph& graph, const Values& arguments) {
    bind(graph.parameters(), arguments);
    for (const auto& node : graph.nodes) {
      b_.set_source(node->source);
      const Values inputs = counterparts(node->inputs);
      const auto copy = [&](size_t index, const Values& parameters) {
        return call(node->regions[index], parameters);
      };
      bind(node->outputs(),
           node->regions.empty() ? b_.add_node(node->op, inputs) : node->op.rebuild(inputs, copy));
    }
    return counterparts(graph.results);
  }

 private:
  void bind(const Values& old, const Values& values) {
    for (size_t i = 0; i < old.size(); ++i) {
      counterpart_[old[i]] = values.at(i);
      if (values[i].data().name.empty()) values[i].data().name = old[i].data().name;
    }
  }

  Values counterparts(Values values) const {
    for (Value& value : values) value = value ? counterpart_.at(value) : value;
    return values;
  }

  Builder& b_;
  std::unordered_map<Value, Value> counterpart_;
};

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
  const auto note = [&](const Port& port) { return InputSetting{ports.emplace_back(port).type}; };
  try {
    file.read({.configure = note, .entry = entry});
  } catch (const Error&) {
    // Free sizes may be to blame. If not, the reading at the steps' own types fails again.
    if (ports.empty()) throw;
  }
  return ports;
}

/// The model, read for the types of these inputs. Those that are constants leave its signature.
Model read_for(const ModelFile& file, const Values& inputs, const ReadOptions& options) {
  size_t next = 0;
  const auto configure = [&](const Port& /*declared*/) {
    const Value input = inputs.at(next++);
    return InputSetting{without_expressions(input.type()),
                        input.constant() != nullptr ? input.constant()->load() : Tensor()};
  };
  return file.read({.configure = configure, .strict = options.strict, .entry = options.entry});
}

/// Puts the model's nodes, or what stands for them, in the builder.
using Insertion = std::function<Values(Model& inner, Values inputs, Builder& b)>;

ModelFile wrapped(const ModelFile& source, steps::Pipeline pipeline, Insertion insert) {
  return source.read_through([source, pipeline = std::move(pipeline),
                              insert = std::move(insert)](const ReadOptions& options) {
    ModelBuilder whole(options);
    Model inner;
    const auto call = [&](const Values& inputs) {
      inner = read_for(source, inputs, options);
      const Values results = insert(inner, inputs, whole.builder());
      return std::pair(results, inner.signature.outputs);
    };
    steps::build(pipeline, declared_inputs(source, options.entry), call, whole);
    Model model = whole.finish();
    model.format = inner.format;
    model.signature.labels = inner.signature.labels;
    model.metadata = inner.metadata;
    model.op_counts = inner.op_counts;
    model.notices = inner.notices;
    return model;
  });
}

}  // namespace

ModelFile with_steps(const ModelFile& source, steps::Pipeline pipeline,
                     std::vector<std::string> cuts) {
  return wrapped(source, std::move(pipeline),
                 [cuts = std::move(cuts)](Model& inner, Values inputs, Builder& b) {
                   if (!cuts.empty()) cut_at(inner, cuts);
                   tidy(inner.graph);
                   std::erase_if(inputs, [](Value input) { return input.constant() != nullptr; });
                   return Inliner(b).call(inner.graph, inputs);
                 });
}

ModelFile with_steps_around_source(const ModelFile& source, steps::Pipeline pipeline) {
  return wrapped(source, std::move(pipeline),
                 [](const Model& inner, const Values& inputs, Builder& b) {
                   onnx::SourceGraph stand_in;
                   for (const Port& port : inner.signature.outputs)
                     stand_in.results.push_back(without_expressions(port.type));
                   b.set_source(nullptr);
                   return b.add_node(stand_in, inputs);
                 });
}

}  // namespace pippin
