// Picture files, for the inputs and outputs that are images.
#pragma once

#include "ir/model.h"

namespace pippin {

/// A picture is uint8: RGB [1,3,H,W] or, so that a folder of photos stays small, a file's bytes
/// [N]. This gives the latter, having made sure that they can be decoded.
Tensor load_picture(const std::string& path);

/// Where a picture lies in a model's input. Each pair is for the height, then the width.
struct PictureFrame {
  Ints original;
  Ints input;
  Ints scaled;  ///< The picture's size after it has been resized.
  Ints offset;  ///< Of its corner in the input. It is negative for a crop.

  /// A place along an axis of the input, in the pixels of the original, and the way back.
  double to_original(int axis, double coordinate) const;
  double to_input(int axis, double coordinate) const;
};

/// For the nearest size that the port takes, by its framing or else stretched.
PictureFrame frame_of(const Tensor& picture, const Port& port);

/// The whole picture, as RGB [1,H,W,3].
Tensor picture_pixels(const Tensor& picture);

/// In the port's colours and its frame.
Tensor fit_picture(const Tensor& picture, const Port& port);

/// `image` is what the port gave.
void save_png(const std::string& path, const Tensor& image, const Port& port);

}  // namespace pippin
