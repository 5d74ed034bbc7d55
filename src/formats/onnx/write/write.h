#pragma once

#include "formats/onnx/write/target.h"
#include "ir/model.h"

namespace pippin::onnx {

/// The graph is legal for the opset, and the ports' names are distinct. If its constants exceed
/// 2 GB, they go to a file beside the model, named as it is with ".data" added.
void write(const Model& model, int64_t opset, const std::string& path);

}  // namespace pippin::onnx
