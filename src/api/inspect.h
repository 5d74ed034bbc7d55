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

struct Inspection {
  std::string format;
  Signature signature;
  Metadata metadata;
  std::map<std::string, int64_t> op_counts;
  int64_t weight_bytes = 0;
  std::vector<std::string> notices = {};
  std::optional<std::vector<std::pair<std::string, Type>>> values = {};
  std::string text = {};
  std::string target = {};
  /// What stops a conversion for the target, or without one, the nodes that could not be read.
  std::vector<Obstacle> obstacles = {};
  /// An estimate, for a target that takes ML Programs.
  std::vector<Obstacle> off_neural_engine = {};
};

Inspection inspect(const ModelFile& file, const InspectOptions& options);

}  // namespace pippin
