// All that the user asks to change in a model, whatever the output's format.
#pragma once

#include "edits/app.h"
#include "edits/carry.h"
#include "passes/pass.h"
#include "sources/selection.h"
#include "steps/pipeline.h"

namespace pippin {

struct Edits {
  steps::Pipeline pipeline = {};
  /// If set, a key-value cache becomes state that holds so many positions.
  std::optional<int64_t> state = {};
  Ints chunks = {};  ///< With state, the numbers of positions for which it gets a function.
  Carried carried = {};
  /// Further sources, each a function of its own under that name.
  std::vector<std::pair<std::string, ModelFile>> parts = {};
  bool all_signatures = false;
  AppOptions app = {};
  std::map<std::string, std::string> renames = {};
  /// By a port's name in the source or in the output.
  std::map<std::string, std::string> descriptions = {};
  /// What is not empty replaces the source's.
  Metadata metadata = {};
  std::string weights_form = {};
  std::map<std::string, std::string> bound = {};
};

/// The source with its parts, its steps and what it carries: the model with which a conversion is
/// compared.
ModelFile whole_source(const ModelFile& source, const Selection& selection, const Edits& edits);

/// Makes the other edits. The graphs are tidy after it. `edits` must outlive it.
Pass interface_pass(const Edits& edits);

/// Stores the manifest. It comes last before a module is encoded.
Pass manifest_pass();

}  // namespace pippin
