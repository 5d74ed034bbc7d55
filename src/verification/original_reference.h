#pragma once

#include "engines/engine.h"
#include "engines/original.h"

namespace pippin {

/// A source as its original runs it.
struct OriginalSource {
  Original original;
  ModelFile file;
};

/// Puts an original's outputs in the place of its export's. The values inside the graph, which the
/// judge looks at too, stay the export's.
class OriginalReference {
 public:
  OriginalReference(Original original, std::unique_ptr<Engine> engine)
      : original_(std::move(original)), engine_(std::move(engine)) {}

  const std::string& name() const { return original_.name; }
  /// `results` are the export's for these inputs.
  void replace(Arrays& results, const Arrays& inputs);
  /// Where the two first differed. Empty if they never did.
  const std::string& export_fault() const { return export_fault_; }

 private:
  Original original_;
  std::unique_ptr<Engine> engine_;
  std::string export_fault_;
};

}  // namespace pippin
