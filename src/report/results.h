// What a conversion or an inspection found.
#pragma once

#include "targets/backend.h"
#include "verification/judge/verification.h"

namespace pippin {

struct Conversion {
  std::string output;
  OutputFacts facts;
  int64_t bytes = 0;
  Signature signature = {};  ///< Of the default function.
  Notices notices = {};
  std::vector<std::string> functions = {};  ///< Empty if there is only one.
  std::optional<Placement> placement = {};
  /// The names of the source's metadata that the output holds.
  std::vector<std::string> shipped_metadata = {};
  bool has_compressed_weights = false;
  /// If none was asked for, a shorter one is made of what fp16 or compression has cost.
  std::optional<Verification> verification = {};
  bool was_verified = false;  ///< Whether one was asked for.
  bool is_verbose = false;

  /// A model that was not compared has no fault that is known.
  Status status() const { return verification ? verification->status() : Status::kAgrees; }
};

struct Inspection {
  std::string format;
  Signature signature;
  Metadata metadata;
  std::map<std::string, int64_t> op_counts;
  int64_t weight_bytes = 0;
  Notices notices = {};
  std::vector<std::string> functions = {};
  std::string function = {};  ///< The one that is described.
  std::optional<std::vector<std::pair<std::string, Type>>> values = {};
  std::string text = {};
  std::string target = {};
  /// What stops a conversion for the target, or without one, the nodes that could not be read.
  Obstacles obstacles = {};
  std::optional<Placement> placement = {};
};

}  // namespace pippin
