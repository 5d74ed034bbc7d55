// ONNX's tensors and types.
#pragma once

#include <map>

#include "base/constant.h"
#include "ir/type.h"
#include "wire/message.h"

namespace pippin::onnx {

DType dtype_from_code(int64_t code);

/// From a TypeProto. What the file leaves out, or Pippin has no type for, stays unknown.
Type read_type(const wire::Message& type, int depth = 0);

/// Reads TensorProtos without copying their elements, wherever they are stored.
class TensorReader {
 public:
  explicit TensorReader(FileRef model) : model_(std::move(model)) {}

  Constant dense(const wire::Message& tensor);
  Constant sparse(const wire::Message& tensor);

 private:
  Constant external(const wire::Message& tensor, DType dtype, const Shape& shape);

  FileRef model_;
  std::map<std::string, FileRef> data_files_;
};

}  // namespace pippin::onnx
