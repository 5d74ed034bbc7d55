#include "formats/onnx/write/splice.h"

#include <set>

#include "base/lists.h"
#include "base/option.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/write/copier.h"
#include "formats/onnx/write/graph.h"
#include "wire/utf8.h"

namespace pippin::onnx {
namespace {

using wire::Message;
using wire::Writer;

std::string name_in(const Message& info) { return info.string(value_info_proto::kName); }

std::set<int> fields_of(const Message& message) {
  const std::vector<int> numbers = message.field_numbers();
  return {numbers.begin(), numbers.end()};
}

const Node& source_node(const Graph& graph) {
  for (const auto& node : graph.nodes) {
    if (node->as<SourceGraph>() != nullptr) return *node;
  }
  fail("the outputs do not depend on the model");
}

/// Whether a port has the value that the source has under the port's name.
bool is_source_port(const Port& port, Value value, const std::vector<std::string>& names,
                    const Values& values) {
  const auto name = std::find(names.begin(), names.end(), port.name);
  return name != names.end() && values[name - names.begin()] == value;
}

std::optional<Message> find_named(const std::vector<Message>& infos, const std::string& name) {
  for (const Message& info : infos) {
    if (name_in(info) == name) return info;
  }
  return std::nullopt;
}

/// Whether a type fixes a size that the declaration leaves free.
bool is_narrower(const Type& type, const Message& info) {
  if (!type.is_ranked()) return false;
  const Message array = info.message(value_info_proto::kType).message(type_proto::kTensorType);
  const std::vector<Message> dims =
      array.message(type_proto::tensor::kShape).messages(tensor_shape_proto::kDim);
  if (std::ssize(dims) != type.rank()) return true;
  for (size_t i = 0; i < dims.size(); ++i) {
    const bool free = dims[i].integer(tensor_shape_proto::dimension::kDimValue, -1) < 0;
    if (free && type.shape()[i].is_static()) return true;
  }
  return false;
}

}  // namespace

Splicer::Splicer(FileRef source)
    : source_(std::move(source)),
      proto_(source_->bytes()),
      graph_(proto_.message(model_proto::kGraph)) {
  std::set<std::string> weights;
  for (const Message& tensor : graph_.messages(graph_proto::kInitializer))
    weights.insert(tensor.string(tensor_proto::kName));
  for (const Message& tensor : graph_.messages(graph_proto::kSparseInitializer)) {
    weights.insert(tensor.message(sparse_tensor_proto::kValues).string(tensor_proto::kName));
  }
  for (const Message& input : graph_.messages(graph_proto::kInput)) {
    if (!weights.contains(name_in(input)) && !contains(inputs_, name_in(input)))
      inputs_.push_back(name_in(input));
  }
  for (const Message& output : graph_.messages(graph_proto::kOutput))
    outputs_.push_back(name_in(output));
  survey(graph_);
}

void Splicer::survey(const Message& graph) {
  const auto note_tensor = [&](const Message& tensor) {
    names_.take(tensor.string(tensor_proto::kName));
  };
  for (const Message& input : graph.messages(graph_proto::kInput)) names_.take(name_in(input));
  for (const Message& info : graph.messages(graph_proto::kValueInfo)) names_.take(name_in(info));
  for (const Message& tensor : graph.messages(graph_proto::kInitializer)) note_tensor(tensor);
  for (const Message& tensor : graph.messages(graph_proto::kSparseInitializer)) {
    note_tensor(tensor.message(sparse_tensor_proto::kValues));
    note_tensor(tensor.message(sparse_tensor_proto::kIndices));
  }
  for (const Message& node : graph.messages(graph_proto::kNode)) {
    for (const std::string& name : node.strings(node_proto::kOutput)) names_.take(name);
    for (const Message& attribute : node.messages(node_proto::kAttribute)) {
      note_tensor(attribute.message(attribute_proto::kT));
      if (attribute.has(attribute_proto::kG)) survey(attribute.message(attribute_proto::kG));
    }
  }
}

int64_t Splicer::opset() const {
  for (const Message& import : proto_.messages(model_proto::kOpsetImport)) {
    const std::string domain = import.string(operator_set_id_proto::kDomain);
    if (domain.empty() || domain == "ai.onnx")
      return import.integer(operator_set_id_proto::kVersion);
  }
  return 0;
}

void Splicer::settle_ports(Model& model) const {
  const Node& source = source_node(model.graph);
  const std::vector<Message> declared = graph_.messages(graph_proto::kOutput);
  for (size_t i = 0; i < declared.size(); ++i) {
    const Value result = source.output(i);
    const bool is_array = declared[i].message(value_info_proto::kType).has(type_proto::kTensorType);
    const bool only_passed_on =
        result.data().uses <= (contains(model.graph.results, result) ? 1 : 0);
    refuse_unless(is_array || only_passed_on, "output '{}' is not a tensor; add {}", outputs_[i],
                  Option{"reexport"});
  }
  Names names = names_;
  const auto settle = [&](std::vector<Port>& ports, const Values& values,
                          const std::vector<std::string>& old_names, const Values& old_values) {
    for (size_t i = 0; i < ports.size(); ++i) {
      Port& port = ports[i];
      if (is_source_port(port, values[i], old_names, old_values) || names.take(port.name)) continue;
      const std::string name = names.fresh(port.name);
      model.notices.add("port_renamed",
                        "the model's own nodes use the name '{}', so the new port is '{}'",
                        port.name, name);
      port.name = name;
    }
  };
  settle(model.signature.inputs, model.graph.parameters(), inputs_, source.inputs);
  settle(model.signature.outputs, model.graph.results, outputs_, source.outputs());
}

void Splicer::write(const Model& model, const std::string& path) const {
  // The source's nodes are copied as they are, so the names that join them to new ones must be too.
  for (const std::string& name : chain(inputs_, outputs_)) wire::exact_utf8(name);
  GraphWriter::Spliced spliced{inputs_, outputs_, {}};
  Copier copier(source_, path + ".data");
  copier.copy_field(Proto::kGraph, graph_, graph_proto::kNode, spliced.nodes);
  TensorWriter tensors("");
  const GraphWriter::Parts parts = GraphWriter(opset(), names_, tensors, &spliced).write(model);

  const auto declare = [&](int field, const Port& port, const Type& type, Writer& out) {
    const std::optional<Message> old = find_named(graph_.messages(field), port.name);
    if (old && !(field == graph_proto::kInput && is_narrower(type, *old))) {
      copier.copy_payload(field, old->raw(), out);
    } else {
      refuse_unless(type.kind() != Type::Kind::kUnknown, "the type of '{}' is not known",
                    port.name);
      out.message(field, value_info(port.name, type, port.description));
    }
  };
  Writer graph = parts.nodes;
  std::set<int> graph_fields = fields_of(graph_);
  graph_fields.insert({graph_proto::kInitializer, graph_proto::kInput});
  graph_fields.erase(graph_proto::kNode);
  for (const int field : graph_fields) {
    if (field == graph_proto::kInput) {
      // The ports take the places of the old inputs, among the weights that are listed there too.
      auto port = model.signature.inputs.begin();
      for (const Message& input : graph_.messages(field)) {
        if (!contains(inputs_, name_in(input))) {
          if (!copier.is_dropped(name_in(input))) copier.copy_payload(field, input.raw(), graph);
        } else if (port != model.signature.inputs.end()) {
          declare(field, *port, port->type, graph);
          ++port;
        }
      }
      for (; port != model.signature.inputs.end(); ++port) declare(field, *port, port->type, graph);
      if (proto_.integer(model_proto::kIrVersion) < 4) graph.fields(parts.initializers_as_inputs);
    } else if (field == graph_proto::kOutput) {
      for (size_t i = 0; i < model.graph.results.size(); ++i) {
        declare(field, model.signature.outputs[i], model.graph.results[i].type(), graph);
      }
    } else {
      copier.copy_field(Proto::kGraph, graph_, field, graph);
      if (field == graph_proto::kInitializer) graph.fields(parts.initializers);
    }
  }

  using namespace model_proto;
  Writer out;
  const bool redescribed = model.metadata.description != proto_.string(kDocString);
  for (const int field : fields_of(proto_)) {
    if (field == kGraph) {
      out.message(field, graph);
    } else if (field == kIrVersion || field == kModelVersion) {
      out.integer(field, proto_.integer(field));
    } else if (field != kMetadataProps && !(field == kDocString && redescribed)) {
      copier.copy_field(Proto::kModel, proto_, field, out);
    }
  }
  if (redescribed) out.string(kDocString, model.metadata.description);
  std::map<std::string, std::string> added = metadata_entries(model);
  if (!model.metadata.version.empty() &&
      model.metadata.version != std::to_string(proto_.integer(kModelVersion))) {
    added["model_version"] = model.metadata.version;
  }
  for (const auto& [key, value] : proto_.string_map(kMetadataProps)) {
    const auto replacement = added.extract(key);
    out.entry(kMetadataProps, key, replacement ? replacement.mapped() : value);
  }
  for (const auto& [key, value] : added) out.entry(kMetadataProps, key, value);
  refuse_unless(out.size() <= INT32_MAX, "with the new nodes the file exceeds 2 GB; add {}",
                Option{"reexport"});
  out.save(path);
  copier.finish();
}

}  // namespace pippin::onnx
