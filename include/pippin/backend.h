// ONNX's backend interface, and single ONNX nodes as Caffe2 operators.
#pragma once

#include "pippin/pippin.h"

PIPPIN_NAMESPACE {
  namespace backend {

  /// Only "CPU".
  PIPPIN_EXPORT bool supports_device(const std::string& device);
  /// Whether the op is read. Some of its forms may still be refused.
  PIPPIN_EXPORT bool supports_op(const std::string& op, const std::string& domain = {});

  PIPPIN_EXPORT Model prepare(const std::string& path, const std::string& device = "CPU");

  /// `node` is a serialised NodeProto of the default domain.
  PIPPIN_EXPORT Arrays run_node(const std::string& node, int64_t opset, const Arrays& inputs);

  struct Caffe2Ops {
    /// Serialised OperatorDefs: those to run once, and those that compute the node's outputs.
    std::vector<std::string> init_ops;
    std::vector<std::string> ops;
    /// The blobs that `init_ops` make and `ops` read.
    std::vector<std::string> interface_blobs;
  };

  /// Its new blobs get names that differ from all that it has seen or given. Use one for each net,
  /// on one thread at a time.
  class PIPPIN_EXPORT NodeConverter {
   public:
    NodeConverter();
    ~NodeConverter();

    /// `known` has the type of each value that the node reads, with -1 for a free size, and the
    /// elements of those that are constant. Other entries only reserve their names.
    Caffe2Ops convert_node(const std::string& node, int64_t opset, const Arrays& known);

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
  };

  }  // namespace backend
}  // PIPPIN_NAMESPACE
