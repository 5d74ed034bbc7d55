// ONNX's small messages.
#pragma once

#include "base/output.h"
#include "ir/model.h"
#include "ir/spelling.h"
#include "wire/writer.h"

namespace pippin::onnx {

/// Makes TensorProtos, with their elements inside or in one file beside the model.
class TensorWriter {
 public:
  /// With an empty path, all elements are inside.
  explicit TensorWriter(std::string data_path) : data_path_(std::move(data_path)) {}

  wire::Writer tensor(const std::string& name, const Constant& value);
  void finish();

 private:
  std::string data_path_;
  std::optional<OutputFile> data_;
  int64_t data_size_ = 0;
};

wire::Writer value_info(const std::string& name, const Type& type,
                        const std::string& description = {});
wire::Writer attribute(const Attribute& attribute);
wire::Writer tensor_attribute(const std::string& name, const wire::Writer& tensor);
wire::Writer graph_attribute(const std::string& name, const wire::Writer& graph);

/// The entries of `metadata_props`, among them each renamed port's name in the source.
std::map<std::string, std::string> metadata_entries(const Model& model);

}  // namespace pippin::onnx
