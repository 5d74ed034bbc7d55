// Picture formats. Pixels are uint8 [1, height, width, channels].
#pragma once

#include "base/tensor.h"

namespace pippin {

/// The height and width, once the picture is upright.
Ints picture_size(Bytes encoded);
/// Gives upright RGB, with white behind whatever is transparent. A picture that is far larger than
/// `least`, a height and a width, is shrunk towards it as it is decoded.
Tensor decode_picture(Bytes encoded, const Ints& least);
std::string encode_png(const Tensor& pixels);
/// The ink [height, width] of a line of text. Absent if it cannot be set, as without fonts.
Tensor render_text(const std::string& text, int64_t height);

}  // namespace pippin
