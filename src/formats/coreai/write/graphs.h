// The functions of a program: public ones, and the private ones that composites call.
#pragma once

#include "formats/coreai/write/code.h"

namespace pippin::coreai {

struct GraphHeader {
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  size_t state_count = 0;     ///< So many of the last inputs are state.
  Ref declaration = nullptr;  ///< Set for a composite.
};

/// Ends `code`, which is at depth 0, and adds it to its program.
void add_graph(const GraphHeader& header, Code& code, const Vals& results);

/// A well-known function. A device may run its own kernel in place of the body, going by the
/// declaration, so the two must agree.
struct Composite {
  std::string name;
  std::vector<std::string> inputs;
  std::map<std::string, Ref> attributes;
  std::function<Val(Code& body, const Vals& inputs)> body;
};

/// Calls a graph of the composite, which uses with the same types and attributes share.
Val invoke(Code& c, Composite composite, const Vals& inputs);

}  // namespace pippin::coreai
