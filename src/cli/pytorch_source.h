// A .pt2 file, a folder of weights or a name on the Hub, which Python exports as ONNX.
// python/pippin/_torch/serving.py is the other end.
#pragma once

#include "api/request.h"

namespace pippin::cli {

bool is_pytorch_source(const std::string& source);

/// As a file's name: without the organisation and the revision of a name on the Hub.
std::string name_of_source(const std::string& source);

struct PyTorchExport {
  std::string path;
  std::map<std::string, std::string> lines = {};  ///< The file and line of each node.

  /// A line for each node that `text` quotes.
  std::string lines_for(const std::string& text) const;
};

/// Adds to `request` the options that the source implies for this command, and PyTorch as the
/// reference of a verification.
PyTorchExport export_pytorch(const std::string& source, const std::string& command,
                             bool trusts_code, Request& request);

}  // namespace pippin::cli
