#pragma once

#include "targets/backend.h"

namespace pippin {

/// Writes every node anew. The options must outlive the backend.
std::unique_ptr<Backend> onnx_backend(const ConvertOptions& options);

/// A conversion from ONNX to ONNX that keeps the source's nodes as they are.
struct Splice {
  /// Null if the conversion is of another kind, or if the nodes cannot be kept.
  std::unique_ptr<Backend> backend = {};
  Model model = {};
  std::vector<std::string> notices = {};  ///< Why they cannot.
};
Splice plan_splice(const ModelFile& source, const ConvertOptions& options);

}  // namespace pippin
