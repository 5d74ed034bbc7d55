// What makes a model drop into an app: pictures in and out, and labels.
#pragma once

#include <map>

#include "ir/module.h"
#include "sources/model_file.h"

namespace pippin {

/// What Core ML's own tools call a predicted label.
inline constexpr const char* kPredictedName = "classLabel";

/// What is not set comes from the model.
struct ImageSettings {
  std::optional<Port::Role> color = {};
  std::optional<bool> channels_last = {};
  std::optional<Framing> framing = {};
  /// Each has one number, or one for each channel.
  std::vector<double> scale = {};
  std::vector<double> bias = {};
  std::vector<double> mean = {};
  std::vector<double> deviation = {};

  bool has_scaling() const {
    return !scale.empty() || !bias.empty() || !mean.empty() || !deviation.empty();
  }
};

struct AppOptions {
  std::vector<std::string> images = {};  ///< Inputs and outputs.
  /// By a port's name, or by "" for every image input.
  std::map<std::string, ImageSettings> image_settings = {};
  Tensor labels = {};  ///< A classifier's, or those that the preview of a segmentation shows.
  /// How Xcode shows what the model does.
  enum class Preview : uint8_t { kNone, kSegmentation, kDepth, kPose };
  Preview preview = Preview::kNone;
};

/// Without the images that only the module's other functions have.
AppOptions options_of_function(AppOptions options, const Model& model, const Module& module);

/// Gives the ports their roles, adds the nodes between pixels or labels and the model's own
/// tensors, and records all that in the manifest.
void add_app_interface(Model& model, const AppOptions& options);

/// Renames a classifier's label, unless `name` is empty.
void name_prediction(Signature& signature, const std::string& name);

/// The source, with the interface that `add_app_interface` gave the model converted from it.
ModelFile with_interface_of(const ModelFile& source, const Model& converted);

}  // namespace pippin
