#pragma once

#include "ir/model.h"

namespace pippin {

/// The functions of one output file. They share constants that are equal, and state that has one
/// name. The first is the default, and holds the file's metadata.
struct Module {
  std::vector<Model> functions;

  Module() = default;
  explicit Module(Model only) { functions.push_back(std::move(only)); }

  Model& main() { return functions.front(); }
  const Model& main() const { return functions.front(); }
};

}  // namespace pippin
