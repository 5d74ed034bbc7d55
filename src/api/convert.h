#pragma once

#include <optional>

#include "api/app.h"
#include "api/auto_precision.h"
#include "api/selection.h"
#include "api/verify.h"
#include "base/progress.h"
#include "ops/opaque.h"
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

struct Conversion {
  std::string output;
  std::string format;
  std::string target;
  std::string precision;
  int64_t bytes = 0;
  Signature signature = {};
  std::vector<std::string> notices = {};
  std::optional<Verification> verification = {};
  std::optional<PrecisionReport> precision_report = {};
};

/// If it throws, what was at `options.output` is as it was. A failed verification is no error: the
/// result tells of it.
Conversion convert(const ModelFile& source, const ConvertOptions& options);

/// For a model that is in no file. The selection, steps and verification do not apply.
Conversion convert(Model model, const ConvertOptions& options);

/// What `convert` would do, short of writing.
struct Outlook {
  std::string target;
  Model model;  ///< As it would be written, if there are no obstacles.
  std::vector<Obstacle> obstacles;
};
Outlook try_conversion(Model model, const ConvertOptions& options);

}  // namespace pippin
