#pragma once

#include <span>

#include "ir/op.h"

namespace pippin {

/// Every kind of op, for the parser of the text form.
std::span<const OpInfo* const> all_ops();

}  // namespace pippin
