// Reads any Core ML model.
#pragma once

#include "ir/model.h"
#include "wire/message.h"

namespace pippin::coreml {

/// `path` is a package folder or a .mlmodel file.
Model read(const std::string& path, const ReadOptions& options);

/// Whether the message looks like a Core ML model and not, say, an ONNX one.
bool is_model(const wire::Message& message);

}  // namespace pippin::coreml
