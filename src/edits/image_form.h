// How a model's own tensor relates to a picture.
#pragma once

#include "edits/app.h"

namespace pippin {

struct ImageForm : Applied::Image {
  Port::Role role;
  std::optional<Framing> framing = {};

  /// `pixels` is uint8 [1,C,H,W].
  Value to_tensor(Value pixels, DType dtype) const;
  Value to_pixels(Value tensor) const;
  Dims tensor_shape(const Dims& image) const;
  Dims image_shape(const Dims& tensor) const;
};

/// From the options, and else from what the model says of itself. `index` counts among the inputs,
/// and is negative for an output. Adds a notice with the formula.
ImageForm choose_image_form(Model& model, const Port& port, int64_t index,
                            const AppOptions& options);

/// Whether the model says how pixels are to be scaled for it.
bool describes_its_pixels(const Model& model);

}  // namespace pippin
