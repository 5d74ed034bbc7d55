#pragma once

#include "base/notice.h"
#include "base/tensor.h"

namespace pippin {

/// From a file in any of the forms of labels/forms.h, in the order of the classes. They are int64
/// if all are integers as a program would print them, and otherwise strings. A notice names the
/// form.
Tensor load_labels(const std::string& path, Notices& notices);
/// Likewise from a file's bytes and its extension, such as ".csv".
Tensor parse_labels(std::string_view raw, std::string_view extension);

}  // namespace pippin
