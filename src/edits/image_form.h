// How a model's own tensor relates to a picture.
#pragma once

#include "edits/app.h"

namespace pippin {

struct ImageForm {
  Port::Role role;
  int64_t rank;  ///< 4, 3 without the batch, or 2 without the channels too.
  bool channels_last;
  /// One of each a channel, in the model's order. An input is pixel * scale + bias, and an output's
  /// pixel is value * scale + bias.
  std::vector<double> scale;
  std::vector<double> bias;

  /// `pixels` is uint8 [1,C,H,W].
  Value to_tensor(Value pixels, DType dtype) const;
  Value to_pixels(Value tensor) const;
  Dims tensor_shape(const Dims& image) const;
  Dims image_shape(const Dims& tensor) const;

  std::string to_json() const;
  static ImageForm from_json(const std::string& text);
};

/// From the options, and else from what the model says of itself. `place` counts among the inputs,
/// and is negative for an output. Adds a notice with the formula.
ImageForm choose_image_form(Model& model, const Port& port, int64_t place,
                            const AppOptions& options);

/// Whether the model says how pixels are to be scaled for it.
bool describes_its_pixels(const Model& model);

}  // namespace pippin
