// Which part of a model to take, and at which shapes.
#pragma once

#include <map>

#include "sources/model_file.h"

namespace pippin {

/// The texts are those of the command line.
struct Selection {
  std::map<std::string, std::string> shapes = {};    ///< By input: "1x3x8..64", or "1x2,1x4".
  std::map<std::string, std::string> dims = {};      ///< By dimension's name: "8" or "1..256".
  std::map<std::string, std::string> bindings = {};  ///< By input: "16000", "1,2" or an .npy file.
  std::vector<std::string> outputs = {};             ///< Values at which to cut the graph.
  std::string entry = {};                            ///< A signature or function.
};

/// What to do with a free size that the selection does not settle.
enum class FreeSizes {
  kKeep,
  kSettle,  ///< A batch size becomes 1, and any other is an error.
};

/// The model, with its graph not yet tidied, so that `Model::values` holds.
Model load(const ModelFile& file, const Selection& selection, FreeSizes free_sizes);

/// Makes the named values the model's outputs.
void cut_at(Model& model, const std::vector<std::string>& names);

/// The constant that a binding's text gives an input.
Tensor bound_value(const Port& port, const std::string& text);

}  // namespace pippin
