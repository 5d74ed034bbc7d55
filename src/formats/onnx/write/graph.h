#pragma once

#include <unordered_map>

#include "formats/onnx/write/protos.h"
#include "ir/value_map.h"

namespace pippin::onnx {

/// Turns a legal graph into the nodes and initializers of a GraphProto.
class GraphWriter {
 public:
  /// Lists of fields of a GraphProto.
  struct Parts {
    wire::Writer nodes;
    wire::Writer initializers;
    wire::Writer initializers_as_inputs;  ///< Which files before IR version 4 must have.
  };

  /// The graph whose place a SourceGraph holds.
  struct Spliced {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    wire::Writer nodes;
  };

  /// `names` are those that the graph must not use for values of its own.
  GraphWriter(int64_t opset, Names names, TensorWriter& tensors, const Spliced* spliced = nullptr)
      : opset_(opset), names_(std::move(names)), tensors_(tensors), spliced_(spliced) {}

  Parts write(const Model& model);

 private:
  using Strings = std::vector<std::string>;

  void write_nodes(const Graph& graph, wire::Writer& out);
  void write_calls(const Node& node, wire::Writer& out);
  void write_if(const Node& node, wire::Writer& out);
  void write_while(const Node& node, wire::Writer& out);
  void write_spliced(const Node& node, wire::Writer& out);

  /// Writes a region's nodes for these arguments, and gives the names of its results.
  Strings inline_region(const Graph& region, const Strings& arguments, wire::Writer& out);
  /// Makes a copy of a value an output of a subgraph, which must produce its outputs itself.
  void yield(const std::string& name, const Type& type, wire::Writer& subgraph);
  void add_node(wire::Writer& out, const std::string& op, const Strings& inputs,
                const Strings& outputs, const std::vector<wire::Writer>& attributes = {});
  void copy(wire::Writer& out, const std::string& from, const std::string& to);

  /// Names a node's result.
  std::string define(Value value);
  Strings define_results(const Node& node);
  std::string name_of(Value value);
  std::string add_initializer(const Constant& value, const std::string& wish);

  int64_t opset_;
  Names names_;
  TensorWriter& tensors_;
  const Spliced* spliced_;
  Parts parts_;
  ValueMap<std::string> bound_;
  std::unordered_map<Value, std::string> promised_;  ///< Names that the results must get.
  HashMap<Constant, std::string> initializers_;
};

}  // namespace pippin::onnx
