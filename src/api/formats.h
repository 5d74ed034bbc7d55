// The table of output formats.
#pragma once

#include <span>

#include "targets/backend.h"

namespace pippin {

/// What an option needs of the output.
enum Feature : unsigned {
  kNoFeature = 0,
  kEdits = 1U << 0,  ///< Every format has it, but an inspection without a target does not.
  kSystems = 1U << 1,
  kPrecision = 1U << 2,
  kWeights = 1U << 3,
  kCalibration = 1U << 4,
  kImages = 1U << 5,
  kLabels = 1U << 6,
  kState = 1U << 7,
  kFunctions = 1U << 8,
  kNetworkLayers = 1U << 9,
  kOnnxNodes = 1U << 10,
  kCpuOnly = 1U << 11,
};

struct OutputFormat {
  std::string_view extension;
  unsigned features;
  std::unique_ptr<Backend> (*backend)(const TargetOptions& options);
};

std::span<const OutputFormat> output_formats();

/// By the path's extension, in any letter case. Fails if that is no format's.
const OutputFormat& format_of_output(const std::string& path);

/// Such as ".mlpackage or .mlmodel".
std::string extensions_with(Feature feature);

}  // namespace pippin
