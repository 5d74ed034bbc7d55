// Writes new nodes around the graph of an ONNX file, whose own parts are copied byte for byte.
#pragma once

#include "base/mapped_file.h"
#include "ir/model.h"
#include "ir/spelling.h"
#include "wire/message.h"

namespace pippin::onnx {

/// Stands for the file's whole graph, from its inputs to its outputs.
struct SourceGraph {
  static constexpr std::string_view kName = "source_graph";
  static constexpr unsigned kTraits = kImpure;
  Types results;
  static auto fields() { return std::tuple{Field{"results", &SourceGraph::results}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Values& /*inputs*/) const { return results; }
};

class Splicer {
 public:
  explicit Splicer(FileRef source);

  /// That of the default domain, or 0 if the file has none.
  int64_t opset() const;

  /// Renames each port whose name the source has for another value, with a notice. Fails if new
  /// nodes read an output that is not a tensor in the file.
  void settle_ports(Model& model) const;

  /// `model` has one SourceGraph, and its other nodes are legal for the opset. The external data
  /// that the source uses goes to `path` with ".data" added.
  void write(const Model& model, const std::string& path) const;

 private:
  void survey(const wire::Message& graph);

  FileRef source_;
  wire::Message proto_;
  wire::Message graph_;
  std::vector<std::string> inputs_;  ///< Other than weights.
  std::vector<std::string> outputs_;
  Names names_;  ///< Of every value.
};

}  // namespace pippin::onnx
