#pragma once

#include <set>

#include "base/mapped_file.h"
#include "ir/model.h"

namespace pippin::onnx {

/// Weights stay in `file`, or in the external files beside it. A node that cannot be imported
/// becomes an Opaque. An input with a default value is that constant, unless it is `overridden`.
Model read(const FileRef& file, const ReadOptions& options,
           const std::set<std::string>& overridden = {});

/// Each op that the reader knows, as its table names it, with the first opset that it takes.
std::map<std::string, int64_t> known_ops();

}  // namespace pippin::onnx
