#pragma once

#include <stdexcept>

#include "data/arrays.h"
#include "sources/model_file.h"

namespace pippin {

/// The program of which a source is the export, such as a PyTorch module.
struct Original {
  std::string name;
  /// Takes and gives arrays under the names of the export's ports, its state among them. State
  /// that is not given back stays as it was. Fails on inputs that the program rejects.
  std::function<Arrays(const std::string& function, const Arrays& inputs)> predict;
  /// Tells where the export parts from the program on the last inputs. It may be null.
  std::function<std::string()> locate_fault = {};
};

/// The original gives other outputs or shapes than its export declares.
struct UnlikeItsExport : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The same source, with a call of the original in place of each graph. Edits apply to it as to
/// the source, but for those that need a value inside the graph.
ModelFile run_by(const Original& original, const ModelFile& source);

}  // namespace pippin
