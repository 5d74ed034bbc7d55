// Picture formats. Pixels are uint8 [1, height, width, channels].
#pragma once

#include "base/tensor.h"

namespace pippin {

/// Always gives RGB.
Tensor decode_picture(Bytes encoded);
std::string encode_png(const Tensor& pixels);

}  // namespace pippin
