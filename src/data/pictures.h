// Picture files, for the inputs and outputs that are images.
#pragma once

#include "ir/model.h"

namespace pippin {

/// A picture is uint8: RGB [1,3,H,W] or, so that a folder of photos stays small, a file's bytes
/// [N]. This gives the latter, having made sure that they can be decoded.
Tensor load_picture(const std::string& path);

/// In the port's colours, and stretched to the nearest size that it takes.
Tensor fit_picture(const Tensor& picture, const Port& port);

/// `image` is what the port gave.
void save_png(const std::string& path, const Tensor& image, const Port& port);

}  // namespace pippin
