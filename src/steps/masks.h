// Steps on the maps of segmentation models.
#pragma once

#include "steps/vision.h"

namespace pippin::steps {

/// From coefficients [batch, n, m], prototypes [batch, m, h, w] and corners [batch, n, 4] in the
/// pixels of `picture`: each object's probabilities [batch, n, h, w]. They are 0 but for its box
/// and one cell around it, which interpolation needs.
Value instance_masks(Value coefficients, Value prototypes, Value boxes, const Dims& picture);

/// One class's probabilities, with those of everything else before them along the axis.
Value add_background(Value probabilities, int64_t axis);

}  // namespace pippin::steps
