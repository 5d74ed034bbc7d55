// What a strict reader demands of each op. docs/coreml-rules.md explains the numbered rules.
#pragma once

#include "formats/coreml/program/read/operation.h"

namespace pippin::coreml {

/// Fails unless the op is in the function's opset, and each parameter is present, constant and of
/// an element type as that opset demands.
void check_signature(const Operation& op);

/// Fails if the op takes a form that Core ML is reported to reject or to get wrong.
void check_rules(const Operation& op);

}  // namespace pippin::coreml
