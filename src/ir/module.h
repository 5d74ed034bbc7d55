#pragma once

#include "ir/model.h"

namespace pippin {

/// The functions of one output file. They share constants that are equal, and state that has one
/// name. The first is the default, and holds the file's metadata and manifest.
struct Module {
  std::vector<Model> functions;

  Module() = default;
  explicit Module(Model only) { functions.push_back(std::move(only)); }

  Model& main() { return functions.front(); }
  const Model& main() const { return functions.front(); }
  Manifest& manifest() { return main().manifest; }
  const Manifest& manifest() const { return main().manifest; }

  Module clone(const Folder* folder) const {
    Module copy;
    for (const Model& model : functions) copy.functions.push_back(model.clone(folder));
    return copy;
  }
};

}  // namespace pippin
