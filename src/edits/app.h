// What makes a model drop into an app: pictures in and out, and labels.
#pragma once

#include <map>

#include "sources/model_file.h"

namespace pippin {

/// What Core ML's own tools call a predicted label.
inline constexpr const char* kPredictedName = "classLabel";

/// The texts are those of the command line.
struct AppOptions {
  /// By a port's name, or by "" for every image input.
  using Setting = std::map<std::string, std::string>;

  std::vector<std::string> images = {};  ///< Inputs and outputs.
  Setting color = {};
  Setting layout = {};
  Setting scale = {};
  Setting bias = {};
  Setting mean = {};
  Setting deviation = {};

  std::string labels = {};  ///< A file with one a line.
  std::string predicted_name = {};
  bool regressor = false;
  /// The form of a detector's boxes, such as "cxcywh,pixels". The labels are then the detector's.
  std::string detector = {};

  // For a NeuralNetwork alone.
  bool custom_layers = false;
  std::map<std::string, std::string> axes = {};  ///< By port: "1,2,3,4".
};

/// Gives the ports their roles, adds the nodes between pixels or labels and the model's own
/// tensors, and records all that in the metadata.
void add_app_interface(Model& model, const AppOptions& options);

/// Renames a classifier's label, unless `name` is empty.
void name_prediction(Signature& signature, const std::string& name);

/// The source, with the interface that `add_app_interface` gave the model converted from it.
ModelFile with_interface_of(const ModelFile& source, const Model& converted);

}  // namespace pippin
