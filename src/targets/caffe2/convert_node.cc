#include "targets/caffe2/convert_node.h"

#include "base/lists.h"
#include "data/feeds.h"
#include "formats/caffe2/write/write.h"
#include "formats/onnx/read/read.h"
#include "formats/onnx/schema.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"
#include "targets/caffe2/backend.h"
#include "wire/message.h"

namespace pippin {
namespace {

using Strings = std::vector<std::string>;

/// A model of the one node. Its ports have no types: the reader is told them.
std::string model_around(std::string_view node, int64_t opset, const Strings& inputs,
                         const Strings& outputs) {
  using namespace onnx;
  wire::Writer graph;
  graph.bytes(graph_proto::kNode, node);
  for (const std::string& name : inputs)
    graph.message(graph_proto::kInput, wire::Writer().string(value_info_proto::kName, name));
  for (const std::string& name : outputs) {
    if (!name.empty())
      graph.message(graph_proto::kOutput, wire::Writer().string(value_info_proto::kName, name));
  }
  wire::Writer model;
  model.message(model_proto::kGraph, graph);
  model.message(model_proto::kOpsetImport,
                wire::Writer().integer(operator_set_id_proto::kVersion, opset));
  return model.to_string();
}

/// What the node reads of `known`. Subgraphs may read any of it.
Strings names_read(const wire::Message& node, const std::map<std::string, InputSetting>& known) {
  const Strings inputs = node.strings(onnx::node_proto::kInput);
  for (const std::string& name : inputs)
    require(name.empty() || known.contains(name), "the type of input '{}' is not known", name);
  const Strings outputs = node.strings(onnx::node_proto::kOutput);
  const std::vector<wire::Message> attributes = node.messages(onnx::node_proto::kAttribute);
  const bool has_subgraph = std::ranges::any_of(
      attributes, [](const wire::Message& a) { return a.has(onnx::attribute_proto::kG); });
  Strings read;
  for (const auto& [name, setting] : known) {
    if (contains(inputs, name) || (has_subgraph && !contains(outputs, name))) read.push_back(name);
  }
  return read;
}

Model read_node(std::string_view node, int64_t opset,
                const std::map<std::string, InputSetting>& known) {
  const wire::Message proto(as_bytes(node));
  const std::string file =
      model_around(node, opset, names_read(proto, known), proto.strings(onnx::node_proto::kOutput));
  const auto configure = [&](const Port& port) { return known.at(port.name); };
  Model model =
      onnx::read(MappedFile::from_memory(file), {.folder = folder(), .configure = configure});
  tidy(model.graph);
  return model;
}

Strings serialised(const std::vector<wire::Writer>& operators) {
  Strings texts;
  texts.reserve(operators.size());
  for (const wire::Writer& op : operators) texts.push_back(op.to_string());
  return texts;
}

}  // namespace

Arrays run_node(std::string_view node, int64_t opset, const Arrays& inputs) {
  std::map<std::string, InputSetting> known;
  for (const Array& input : inputs) known[input.name] = {type_of(input.tensor, {}), input.tensor};
  const Model model = read_node(node, opset, known);
  return to_arrays(model.signature.outputs, Executor(model.graph).run({}));
}

Caffe2Ops NodeConverter::convert(std::string_view node, int64_t opset,
                                 const std::map<std::string, InputSetting>& known) {
  for (const auto& [name, setting] : known) reserve(name);
  Module module(read_node(node, opset, known));
  const std::unique_ptr<Backend> backend = caffe2_backend({});
  const Obstacles obstacles = run_passes(module, backend->passes()).obstacles;
  refuse_unless(obstacles.empty(), "cannot convert for Caffe2:\n{}", describe(obstacles));
  const caffe2::Operators operators = caffe2::translate(module.main(), names_);
  return {serialised(operators.init), serialised(operators.predict), operators.weights};
}

}  // namespace pippin
