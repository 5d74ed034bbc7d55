#include "api/formats.h"

#include <array>

#include "base/words.h"
#include "targets/caffe2/backend.h"
#include "targets/coreai/backend.h"
#include "targets/coreml/detector.h"
#include "targets/coreml/network/backend.h"
#include "targets/coreml/program/backend.h"
#include "targets/onnx/backend.h"

namespace pippin {
namespace {

template <auto kStage>
std::unique_ptr<Backend> core_ml(const TargetOptions& options) {
  return with_detector(kStage(options), options);
}

constexpr unsigned kApple = kEdits | kSystems | kPrecision | kWeights | kImages | kLabels;

constexpr auto kFormats = std::to_array<OutputFormat>({
    {".mlpackage", kApple | kCalibration | kState | kFunctions, core_ml<program_backend>},
    {".mlmodel", kApple | kNetworkLayers, core_ml<network_backend>},
    {".aimodel", kApple | kCalibration | kState | kFunctions | kCpuOnly, core_ai_backend},
    {".onnx", kEdits | kOnnxNodes, onnx_backend},
    {".caffe2", kEdits, caffe2_backend},
});

}  // namespace

std::span<const OutputFormat> output_formats() { return kFormats; }

const OutputFormat& format_of_output(const std::string& path) {
  const auto* found = std::ranges::find(kFormats, extension_of(path), &OutputFormat::extension);
  require(found != kFormats.end(), "cannot tell the format from '{}'; end it in {}", path,
          extensions_with(kEdits));
  return *found;
}

std::string extensions_with(Feature feature) {
  std::vector<std::string_view> extensions;
  for (const OutputFormat& format : kFormats) {
    if ((format.features & feature) != 0) extensions.push_back(format.extension);
  }
  const std::string_view last = extensions.back();
  extensions.pop_back();
  return fmt::format("{}{}{}", join(extensions), extensions.empty() ? "" : " or ", last);
}

}  // namespace pippin
