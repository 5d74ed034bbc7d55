#pragma once

#include "base/tensor.h"

namespace pippin {

/// One label a line, in UTF-8 or, after a byte order mark, UTF-16. They are int64 if all are
/// integers as a program would print them, and otherwise strings.
Tensor load_labels(const std::string& path);

}  // namespace pippin
