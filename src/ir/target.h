#pragma once

#include <optional>
#include <string>

#include "ir/rewriter.h"

namespace pippin {

/// Why a target cannot take a node as it is.
struct Objection {
  std::string reason;
  /// A rewrite toward something that it can take. By default the op's own decomposition.
  Rule remedy = {};
};

/// Empty means legal.
using Legality = std::optional<Objection>;

/// What one version of one output format can hold.
class Target {
 public:
  virtual ~Target() = default;

  /// As messages give it, such as "ios16".
  virtual std::string name() const = 0;
  virtual Legality check(const Node& node) const = 0;
};

}  // namespace pippin
