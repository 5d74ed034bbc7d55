// Single ONNX nodes: run, or as Caffe2 operators for a caller that puts the nets together itself.
#pragma once

#include <map>

#include "data/arrays.h"
#include "ir/spelling.h"

namespace pippin {

/// `node` is a serialised NodeProto of the default domain at `opset`.
Arrays run_node(std::string_view node, int64_t opset, const Arrays& inputs);

struct Caffe2Ops {
  /// Serialised OperatorDefs: those to run once, and those that compute the node's outputs.
  std::vector<std::string> init_ops;
  std::vector<std::string> ops;
  /// The blobs that `init_ops` make and `ops` read.
  std::vector<std::string> interface_blobs;
};

/// New blobs get names that differ from those of every node that it has seen, from those that it
/// has given before, and from those that are reserved. Use one for each net, on one thread at a
/// time.
class NodeConverter {
 public:
  void reserve(const std::string& name) { names_.take(name); }

  /// `node` is a serialised NodeProto of the default domain at `opset`. `known` has the type of
  /// each value that it reads, and the contents of those that must be constant, such as axes; other
  /// entries only reserve their names. Refuses a node that Caffe2 cannot compute, with the reason.
  Caffe2Ops convert(std::string_view node, int64_t opset,
                    const std::map<std::string, InputSetting>& known);

 private:
  Names names_;
};

}  // namespace pippin
