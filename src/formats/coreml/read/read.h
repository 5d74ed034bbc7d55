// Reads any Core ML model.
#pragma once

#include "ir/model.h"
#include "wire/message.h"

namespace pippin::coreml {

/// `path` is a package folder or a .mlmodel file.
Model read(const std::string& path, const ReadOptions& options);

/// A function's ports, and what the file says around them. The graph is empty.
Model read_interface(const std::string& path, const std::string& function);

/// The inputs of a model that takes one example at a time. Empty for one that may take a batch.
std::vector<Port> inputs_of_one_example(const std::string& path);

/// Whether the message looks like a Core ML model and not, say, an ONNX one.
bool is_model(const wire::Message& message);

}  // namespace pippin::coreml
