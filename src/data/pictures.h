// Picture files, for the inputs and outputs that are images.
#pragma once

#include "ir/model.h"

namespace pippin {

/// From a PNG, JPEG, BMP or GIF file, as uint8 RGB [1,3,H,W].
Tensor load_picture(const std::string& path);

/// In the port's colours, and stretched to the nearest size that it takes.
Tensor fit_picture(const Tensor& picture, const Port& port);

/// `image` is what the port gave.
void save_png(const std::string& path, const Tensor& image, const Port& port);

}  // namespace pippin
