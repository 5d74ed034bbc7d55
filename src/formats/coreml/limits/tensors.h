// What neither an ML Program nor a network can hold.
#pragma once

#include "ir/target.h"

namespace pippin::coreml {

/// For an objection that the op's decomposition would not lift.
Values no_remedy(const Node& node);

/// Of the node's inputs and results. `kind` names the model in a message, as "a network".
Legality check_tensors(const Node& node, std::string_view kind);

}  // namespace pippin::coreml
