#pragma once

#include <optional>

#include "base/progress.h"
#include "edits/app.h"
#include "measure/verification.h"
#include "sources/selection.h"
#include "steps/pipeline.h"

namespace pippin {

enum class Precision { kFp32, kFp16, kAuto };

/// From "fp32", "fp16" or "auto".
Precision precision_named(std::string_view name);

struct ConvertOptions {
  /// Its extension tells the format.
  std::string output;
  /// Empty for the oldest that holds the model well.
  std::string target = {};
  Precision precision = Precision::kAuto;
  Selection selection = {};
  std::map<std::string, std::string> renames = {};
  /// What is not empty replaces the source's.
  Metadata metadata = {};
  steps::Pipeline pipeline = {};
  AppOptions app = {};
  /// For ONNX. By default the source's own where its nodes are kept, or else 18 or what it takes.
  std::optional<int64_t> opset = {};
  /// How to compress the weights, as `compression_named` takes it. Empty for not at all.
  std::string weights = {};
  /// If set, a key-value cache becomes state that holds so many positions.
  std::optional<int64_t> state = {};
  /// An HTML file to write beside the model. It implies `verify`.
  std::string report = {};
  bool reexport = false;
  bool verify = false;
  /// Its samples are those for the conversion too.
  VerifyOptions verification = {};
  Progress progress = {};
};

}  // namespace pippin
