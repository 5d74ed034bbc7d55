#include "edits/preview.h"

#include <nlohmann/json.hpp>

#include "base/option.h"
#include "data/distinct_labels.h"

namespace pippin {
namespace {

using Preview = AppOptions::Preview;

constexpr const char* kTypeKey = "com.apple.coreml.model.preview.type";
constexpr const char* kParametersKey = "com.apple.coreml.model.preview.params";

std::string segmentation_parameters(const Tensor& labels) {
  require(labels, "the preview of a segmentation needs {}", Option{"labels"});
  return nlohmann::json{{"labels", label_texts(labels)}}.dump();
}

/// The heat maps of a pose come on a grid with a whole stride.
std::string pose_parameters(const Model& model, const Port& image) {
  const Type& maps = model.signature.outputs.front().type;
  require(image.type.is_static() && maps.is_static() && maps.rank() >= 3 &&
              maps.shape().end()[-2].value() > 1,
          "the preview of a pose needs an image and heat maps of fixed sizes");
  const int64_t side = image.type.shape()[2].value();
  const int64_t cells = maps.shape().end()[-2].value();
  const int64_t stride = side % cells == 0 ? side / cells : (side - 1) / (cells - 1);
  return nlohmann::json{{"width_multiplier", 1.0}, {"output_stride", stride}}.dump();
}

}  // namespace

void add_preview(Model& model, Preview preview, const Tensor& labels) {
  if (preview == Preview::kNone) return;
  const auto image = std::ranges::find_if(model.signature.inputs, &Port::is_image);
  require(image != model.signature.inputs.end(), "{} needs an image input; name it with {}",
          Option{"preview"}, Option{"image"});
  std::map<std::string, std::string>& entries = model.metadata.custom;
  if (preview == Preview::kDepth) entries[kTypeKey] = "depthEstimation";
  if (preview == Preview::kSegmentation) {
    entries[kTypeKey] = "imageSegmenter";
    entries[kParametersKey] = segmentation_parameters(labels);
  }
  if (preview == Preview::kPose) {
    entries[kTypeKey] = "poseEstimation";
    entries[kParametersKey] = pose_parameters(model, *image);
  }
}

}  // namespace pippin
