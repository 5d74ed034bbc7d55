// The ops of an ML Program as the file has them, with nothing folded or imported.
#pragma once

#include <deque>
#include <functional>

#include "ir/type.h"

namespace pippin::coreml {

struct ListedOp {
  struct Operand {
    std::string parameter;
    Type type;
    /// Null for an input, and for a constant that is stored as it is.
    const ListedOp* producer = nullptr;
    bool is_constant = false;
    Ints integers = {};      ///< Those of a short int32 constant.
    std::string input = {};  ///< The name of the input or the state that it is, if any.
  };

  std::string type;
  std::string name;
  std::vector<Operand> operands = {};
  Types results = {};
  bool gives_output = false;

  /// Null if it has none.
  const Operand* operand(std::string_view parameter) const;
  /// Whether it only unpacks weights.
  bool makes_constant() const { return type.starts_with("const"); }
};

struct Listing {
  std::string function;
  /// Those of a block come before its op. Plain constants are left out.
  std::deque<ListedOp> ops;
  bool has_shape_lists = false;
};

/// Gives `visit` each function of the package at `path` in turn.
void list_functions(const std::string& path, const std::function<void(const Listing&)>& visit);

}  // namespace pippin::coreml
