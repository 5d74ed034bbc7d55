#include "formats/onnx/write/write.h"

#include <charconv>

#include "base/lists.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/write/graph.h"

namespace pippin::onnx {
namespace {

using wire::Writer;

/// Protobuf's limit, less space for the nodes.
constexpr int64_t kMostInlineBytes = 2'000'000'000;

/// The oldest that has the opset and its element types, so that old runtimes load the file.
int64_t ir_version_for(int64_t opset) {
  constexpr std::pair<int64_t, int64_t> kFirstOpsets[] = {
      {25, 13}, {24, 12}, {23, 11}, {21, 10}, {19, 9}, {15, 8}, {12, 7}, {11, 6}, {10, 5}};
  for (const auto& [first_opset, version] : kFirstOpsets) {
    if (opset >= first_opset) return version;
  }
  return 4;
}

int64_t constant_bytes(const Graph& graph) {
  int64_t total = 0;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Const>()) total += op->value.byte_count();
  });
  return total;
}

void add_metadata(const Model& model, Writer& out) {
  using namespace model_proto;
  std::map<std::string, std::string> entries = metadata_entries(model);
  const std::string& version = model.metadata.version;
  int64_t number = 0;
  const char* end = version.data() + version.size();
  if (const auto [stop, error] = std::from_chars(version.data(), end, number);
      error == std::errc() && stop == end) {
    out.integer(kModelVersion, number);
  } else if (!version.empty()) {
    entries["model_version"] = version;
  }
  if (!model.metadata.description.empty()) out.string(kDocString, model.metadata.description);
  if (const Tensor& labels = model.signature.labels) {
    entries["labels"] = labels.dtype() == DType::kString ? join(labels.to_strings(), "\n")
                                                         : join(labels.to_ints(), "\n");
  }
  for (const auto& [key, value] : entries) out.entry(kMetadataProps, key, value);
}

}  // namespace

void write(const Model& model, int64_t opset, const std::string& path) {
  TensorWriter tensors(constant_bytes(model.graph) > kMostInlineBytes ? path + ".data" : "");
  GraphWriter::Parts parts = GraphWriter(opset, {}, tensors).write(model);
  tensors.finish();

  Writer& graph = parts.nodes;
  graph.string(graph_proto::kName, "main").fields(parts.initializers);
  for (const Port& port : model.signature.inputs) {
    graph.message(graph_proto::kInput, value_info(port.name, port.type, port.description));
  }
  for (size_t i = 0; i < model.graph.results.size(); ++i) {
    const Port& port = model.signature.outputs[i];
    graph.message(graph_proto::kOutput,
                  value_info(port.name, model.graph.results[i].type(), port.description));
  }

  using namespace model_proto;
  Writer out;
  out.integer(kIrVersion, ir_version_for(opset));
  out.string(kProducerName, "pippin").string(kProducerVersion, PIPPIN_VERSION);
  out.message(kGraph, graph);
  out.message(kOpsetImport, Writer()
                                .string(operator_set_id_proto::kDomain, "")
                                .integer(operator_set_id_proto::kVersion, opset));
  add_metadata(model, out);
  refuse_unless(out.size() <= INT32_MAX, "the nodes and strings alone exceed protobuf's 2 GB");
  out.save(path);
}

}  // namespace pippin::onnx
