// All that the user asks to change in a model, whatever the output's format.
#pragma once

#include "edits/app.h"
#include "edits/carry.h"
#include "meanings/roles.h"
#include "passes/pass.h"
#include "sources/selection.h"
#include "steps/pipeline.h"

namespace pippin {

struct Edits {
  std::string task = {};        ///< The other edits build it, and the manifest records it.
  TokenRules token_rules = {};  ///< Those of the task.
  steps::Pipeline pipeline = {};
  Applied::Steps steps_as_given = {};  ///< The same, for the manifest.
  /// If set, a key-value cache becomes state that holds so many positions.
  std::optional<int64_t> state = {};
  Ints chunks = {};          ///< With state, the numbers of positions for which it gets a function.
  bool last_logits = false;  ///< Whether it also gets a function for prompts.
  Carried carried = {};
  /// Further sources, each a function of its own under that name.
  std::vector<std::pair<std::string, ModelFile>> parts = {};
  bool all_signatures = false;
  AppOptions app = {};
  std::map<std::string, std::string> renames = {};
  /// By a port's name in the source or in the output.
  std::map<std::string, std::string> descriptions = {};
  /// Each replaces a field of the source's metadata.
  std::vector<std::pair<std::string Metadata::*, std::string>> metadata_fields = {};
  std::map<std::string, std::string> custom_metadata = {};
  bool strips_metadata = false;  ///< Whether the source's own is left out.
  Roles roles = {};
  /// What travels with the model, by its path inside the output.
  std::map<std::string, FileRef> files = {};
};

/// The source with its parts, its steps and what it carries: the model with which a conversion is
/// compared.
ModelFile whole_source(const ModelFile& source, const Selection& selection, const Edits& edits);

/// Makes the other edits, and records all in the manifest. The graphs are tidy after it. `edits`
/// must outlive it.
Pass interface_pass(const Edits& edits, const Selection& selection = {});

/// The source, with the edits that the manifest of a model converted from it records.
ModelFile with_edits_of(const ModelFile& source, const Model& converted);

/// The names of the entries of a source's metadata that an output would get.
std::vector<std::string> shipped_metadata(const Model& source, const Edits& edits);

/// Stores the manifest. It comes last before a module is encoded.
Pass manifest_pass();

}  // namespace pippin
