// The models in a folder, as the Hugging Face Hub lays one out.
#pragma once

#include <string>
#include <vector>

namespace pippin {

struct ListedModel {
  std::string file;  ///< From the folder on, such as "onnx/model_q4.onnx".
  std::string stem;  ///< "model_q4"
  /// The stem without the words for a precision or an optimisation: "model".
  std::string base;
  /// Why it is not one of the folder's models. Empty for the one variant of its base that is.
  std::string objection = {};
};

/// The models in the folder and in those directly below it, sorted by name. Only the ONNX files of
/// the folder itself, or else those of onnx/, can be without an objection. While a FileSet is in
/// use, the answer stays the first one.
std::vector<ListedModel> list_models(const std::string& folder);

}  // namespace pippin
