#pragma once

#include <functional>

#include "data/arrays.h"

namespace pippin {

/// An .npz file, or a folder of them or of pictures, in the order of their names. A picture is for
/// the input called `picture_input`.
std::vector<Arrays> load_samples(const std::string& path,
                                 const std::function<std::string()>& picture_input);

}  // namespace pippin
