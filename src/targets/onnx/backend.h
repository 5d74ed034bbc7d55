#pragma once

#include "targets/backend.h"

namespace pippin {

/// From an ONNX source it keeps the source's nodes as they are, where it can.
std::unique_ptr<Backend> onnx_backend(const TargetOptions& options);

}  // namespace pippin
