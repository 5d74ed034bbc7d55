// Puts what a source declares into the meanings of its ports.
#pragma once

#include "declarations/declared.h"

namespace pippin {

class Declarations {
 public:
  explicit Declarations(const ModelFile& source) : beside_(declared_beside(source)) {}

  /// It comes after the meanings of the inputs are known.
  void apply(Model& model) const;
  /// And this after those of the outputs.
  void apply_to_outputs(Model& model) const;

 private:
  Declared beside_;
};

}  // namespace pippin
