#pragma once

#include "base/notice.h"
#include "base/tensor.h"

namespace pippin {

/// From a file in any of the forms of labels/forms.h, in the order of the classes. A notice names
/// the form.
std::vector<std::string> load_labels(const std::string& path, Notices& notices);
/// Likewise from a file's bytes and its extension, such as ".csv".
std::vector<std::string> parse_labels(std::string_view raw, std::string_view extension);

/// A file has no types: its labels are int64 if all are integers as a program would print them.
Tensor typed_labels(const std::vector<std::string>& names);

}  // namespace pippin
