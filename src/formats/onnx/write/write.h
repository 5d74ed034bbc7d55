#pragma once

#include "formats/onnx/write/target.h"
#include "ir/model.h"

namespace pippin::onnx {

/// Protobuf's limit, less room for the nodes.
inline constexpr int64_t kMostInlineBytes = 2'000'000'000;

/// The graph is legal for the opset, and the ports' names are distinct. If its constants exceed
/// `most_inline_bytes`, they go to a file beside the model, named as it is with ".data" added.
void write(const Model& model, int64_t opset, const std::string& path,
           int64_t most_inline_bytes = kMostInlineBytes);

}  // namespace pippin::onnx
