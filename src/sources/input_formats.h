// The table of the formats that Pippin reads.
#pragma once

#include "ir/model.h"

namespace pippin {

class ModelFile;

struct InputFormat {
  std::string_view name;
  /// It may look at the path, and at the file if it is no folder.
  bool (*recognises)(const ModelFile& model);
  Model (*read)(const ModelFile& model, const ReadOptions& options);
  /// A function's ports and metadata. Null for a format whose files Pippin gives one function.
  Model (*read_interface)(const ModelFile& model, const std::string& function) = nullptr;
  /// The functions that are files of their own.
  std::vector<std::string> (*parts)(const std::string& path) = nullptr;
  /// Fails if a checksum that the file holds is wrong.
  void (*check_integrity)(const std::string& path) = nullptr;
  /// The inputs of a model that takes one example at a time. Empty for one that may take a batch.
  std::vector<Port> (*inputs_of_one_example)(const std::string& path) = nullptr;

  /// Its scalars have shape [1], and its ranges of sizes start at 1.
  bool has_no_empty_shapes = false;
  bool declares_input_types = true;
  /// An attribute can be an input, which a reader cannot follow before it has a value.
  bool has_computed_attributes = false;
};

/// By the content. For anything else, fails and says what it looks like.
const InputFormat& format_of(const ModelFile& model);

}  // namespace pippin
