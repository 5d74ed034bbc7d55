// Steps for detectors whose boxes are offsets from anchors.
#pragma once

#include "steps/vision.h"

namespace pippin::steps {

/// Anchors at the centres of the cells of feature maps, map by map and row by row.
struct AnchorCells {
  Size picture;
  Ints strides;
  Ints per_cell;  ///< How many anchors each cell of each map has.
};

/// Rows [batch, anchors, 4 + 2 * points] hold a centre's offset, a size, and each point's offset,
/// in pixels. The result has the anchors added.
Value add_anchors(Value rows, const AnchorCells& cells);

}  // namespace pippin::steps
