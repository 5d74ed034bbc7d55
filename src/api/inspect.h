#pragma once

#include "api/convert.h"

namespace pippin {

struct InspectOptions {
  Selection selection = {};
  std::string target = {};  ///< If set, tells whether the model converts for it.
  Precision precision = Precision::kFp16;
  bool values = false;
  /// The drawing and the text show the graph after the passes: those for the target, if one is set.
  bool optimised = false;
  bool text = false;
  std::string drawing = {};  ///< A .dot or .svg file to write.
};

Inspection inspect(const ModelFile& file, const InspectOptions& options);

}  // namespace pippin
