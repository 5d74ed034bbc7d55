// Which part of a model to take, and at which shapes.
#pragma once

#include <map>

#include "sources/binding.h"
#include "sources/model_file.h"

namespace pippin {

/// A fixed size has equal bounds.
struct SizeRange {
  int64_t lowest;
  int64_t highest;
  bool operator==(const SizeRange& other) const = default;
};

using ShapeRange = std::vector<SizeRange>;

struct Selection {
  /// By input: one shape, or a list of fixed ones.
  std::map<std::string, std::vector<ShapeRange>> shapes = {};
  /// By a dimension's name: one size or range, or a list of fixed sizes.
  std::map<std::string, std::vector<SizeRange>> dims = {};
  /// By an input with a range: the shape at which the model is loaded.
  std::map<std::string, Shape> default_shapes = {};
  std::map<std::string, Binding> bindings = {};  ///< By input.
  std::vector<std::string> outputs = {};         ///< Values at which to cut the graph.
  std::string entry = {};                        ///< A signature or function.
};

/// Each way to give every dimension that has a list one of its sizes.
std::vector<std::map<std::string, int64_t>> listed_sizes(const Selection& selection);

/// What to do with a free size that the selection does not settle.
enum class FreeSizes {
  kKeep,
  kSettle,  ///< A batch size becomes 1, and any other is an error.
};

/// The model, with its graph not yet tidied, so that `Model::values` holds.
Model load(const ModelFile& file, const Selection& selection, FreeSizes free_sizes);

/// Makes the named values the model's outputs.
void cut_at(Model& model, const std::vector<std::string>& names);

/// The file with the inputs that are given a shape or a value, even if they have a default.
ModelFile with_chosen_inputs(const ModelFile& file, const Selection& selection);

}  // namespace pippin
