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
  std::optional<Verification> verification = {};
  /// Without a verification, a shorter comparison that gives figures but no verdict.
  std::optional<Verification> measurement = {};

  /// Either of the two, or null.
  const Verification* accuracy() const {
    return verification ? &*verification : measurement ? &*measurement : nullptr;
  }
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
