#include "pippin/backend.h"

#include "formats/onnx/read/read.h"
#include "library/bridge.h"
#include "targets/caffe2/convert_node.h"

namespace pippin::v1::backend {

bool supports_device(const std::string& device) { return device == "CPU" || device == "CPU:0"; }

bool supports_op(const std::string& op, const std::string& domain) {
  static const auto known = onnx::known_ops();
  return known.contains(domain.empty() || domain == "ai.onnx" ? op : domain + "." + op);
}

Model prepare(const std::string& path, const std::string& device) {
  if (!supports_device(device)) throw Unsupported("the only device is CPU, not " + device);
  return Model(path);
}

Arrays run_node(const std::string& node, int64_t opset, const Arrays& inputs) {
  return with_public_errors(
      [&] { return to_public(pippin::run_node(node, opset, from_public(inputs))); });
}

struct NodeConverter::Parts {
  pippin::NodeConverter converter;
};

NodeConverter::NodeConverter() : parts_(std::make_unique<Parts>()) {}
NodeConverter::~NodeConverter() = default;

Caffe2Ops NodeConverter::convert_node(const std::string& node, int64_t opset, const Arrays& known) {
  return with_public_errors([&] {
    std::map<std::string, InputSetting> settings;
    for (const Array& array : known) {
      Dims shape;
      for (const int64_t size : array.shape) shape.push_back(size < 0 ? Dim::fresh(1) : size);
      const bool is_constant = !array.bytes.empty() || !array.strings.empty();
      settings[array.name] = {Type(dtype_named(array.dtype), shape),
                              is_constant ? to_tensor(array) : Tensor()};
    }
    const pippin::Caffe2Ops made = parts_->converter.convert(node, opset, settings);
    return Caffe2Ops{made.init_ops, made.ops, made.interface_blobs};
  });
}

}  // namespace pippin::v1::backend
