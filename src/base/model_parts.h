// The further files of a model, which must not bring in anything from outside it.
#pragma once

#include <string>

namespace pippin {

/// The path of `relative`, a name that `main_file` holds or implies, from the folder of that file.
/// As in onnxruntime, it must lead into that folder or, if `main_file` is a link, into the folder
/// of its target. That is where the Hugging Face cache keeps every part.
std::string part_path(const std::string& main_file, const std::string& relative);

}  // namespace pippin
