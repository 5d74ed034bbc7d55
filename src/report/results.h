// What a conversion or an inspection found.
#pragma once

#include "measure/verification.h"
#include "tuning/auto_precision.h"

namespace pippin {

struct Conversion {
  std::string output;
  std::string format;
  std::string target;
  std::string precision;
  int64_t bytes = 0;
  Signature signature = {};
  std::vector<std::string> notices = {};
  std::optional<Verification> verification = {};
  std::optional<PrecisionReport> precision_report = {};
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

}  // namespace pippin
