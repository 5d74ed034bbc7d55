#include "steps/anchors.h"

#include "ops/checks.h"
#include "ops/elementwise.h"

namespace pippin::steps {

Value add_anchors(Value rows, const AnchorCells& cells) {
  require_rank(rows, 3, "rows");
  require(is_float(rows.dtype()) && rows.dim(1).is_static() && rows.dim(2).is_static() &&
              rows.dim(2).value() >= 4 && rows.dim(2).value() % 2 == 0,
          "expects float rows of a box and pairs of coordinates");
  require(cells.strides.size() == cells.per_cell.size(), "each stride needs its 'per_cell'");
  const int64_t count = rows.dim(1).value();
  const int64_t width = rows.dim(2).value();
  const auto [picture_height, picture_width] = cells.picture;

  std::vector<double> centres;
  for (size_t map = 0; map < cells.strides.size(); ++map) {
    const int64_t stride = cells.strides[map];
    const int64_t each = cells.per_cell[map];
    require(stride > 0 && each > 0, "strides and 'per_cell' must be at least 1");
    const int64_t lines = (picture_height - 1) / stride + 1;
    const int64_t columns = (picture_width - 1) / stride + 1;
    const int64_t total = element_count({lines, columns, each});
    require(total <= count - std::ssize(centres) / width,
            "the strides give more anchors than the {} rows", count);
    for (int64_t i = 0; i < total; ++i) {
      const int64_t line = i / each / columns;
      const int64_t column = i / each % columns;
      const double x = (static_cast<double>(column) + 0.5) * picture_width / columns;
      const double y = (static_cast<double>(line) + 0.5) * picture_height / lines;
      centres.insert(centres.end(), {x, y, 0, 0});
      for (int64_t point = 4; point < width; point += 2) centres.insert(centres.end(), {x, y});
    }
  }
  require(std::ssize(centres) == count * width, "the strides give {} anchors for {} rows",
          std::ssize(centres) / width, count);
  return rows + rows.builder().constant(Tensor::of({1, count, width}, centres).cast(rows.dtype()));
}

}  // namespace pippin::steps
