#include "results/maps.h"

#include <cmath>

namespace pippin::results {

double FramedMap::coordinate_of(int axis, int64_t pixel) const {
  const double in_input = frame_.to_input(axis, static_cast<double>(pixel) + 0.5);
  return in_input * static_cast<double>(map_.dim(axis)) / static_cast<double>(frame_.input[axis]);
}

float FramedMap::cell(double line, double column) const {
  const auto index = [&](int axis, double coordinate) {
    return std::clamp<int64_t>(static_cast<int64_t>(coordinate), 0, map_.dim(axis) - 1);
  };
  return map_.data<float>()[index(0, line) * map_.dim(1) + index(1, column)];
}

bool FramedMap::covers(int64_t x, int64_t y) const {
  const auto is_within = [&](int axis, double coordinate) {
    return 0 <= coordinate && coordinate < static_cast<double>(map_.dim(axis));
  };
  return is_within(0, coordinate_of(0, y)) && is_within(1, coordinate_of(1, x));
}

float FramedMap::nearest(int64_t x, int64_t y) const {
  return cell(coordinate_of(0, y), coordinate_of(1, x));
}

float FramedMap::interpolated(int64_t x, int64_t y) const {
  const double line = coordinate_of(0, y) - 0.5;
  const double column = coordinate_of(1, x) - 0.5;
  const double top = std::floor(line);
  const double left = std::floor(column);
  const auto across = [&](double row) {
    return std::lerp(double{cell(row, left)}, double{cell(row, left + 1)}, column - left);
  };
  return static_cast<float>(std::lerp(across(top), across(top + 1), line - top));
}

Tensor FramedMap::on_picture(float (FramedMap::*sample)(int64_t, int64_t) const,
                             float unseen) const {
  Tensor values(DType::kFloat32, frame_.original);
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t x = i % values.dim(1);
    const int64_t y = i / values.dim(1);
    values.mutable_data<float>()[i] = covers(x, y) ? (this->*sample)(x, y) : unseen;
  }
  return values;
}

std::vector<float> FramedMap::cells_on_picture() const {
  const auto is_on_picture = [&](int axis, int64_t index) {
    const double side = static_cast<double>(frame_.input[axis]) / map_.dim(axis);
    const double coordinate = frame_.to_original(axis, (static_cast<double>(index) + 0.5) * side);
    return 0 <= coordinate && coordinate <= static_cast<double>(frame_.original[axis]);
  };
  std::vector<float> values;
  for (int64_t i = 0; i < map_.size(); ++i) {
    if (is_on_picture(0, i / map_.dim(1)) && is_on_picture(1, i % map_.dim(1)))
      values.push_back(map_.data<float>()[i]);
  }
  return values;
}

Tensor mask_on_picture(const Detection& detection, const PictureFrame& frame) {
  const FramedMap logits(detection.mask, frame);
  const auto edge = [&](int index) {
    return detection.box[index] > 0 ? std::llround(detection.box[index]) : 0;
  };
  Tensor inside = Tensor::zeros(DType::kBool, frame.original);
  for (int64_t y = edge(1); y < edge(3); ++y) {
    for (int64_t x = edge(0); x < edge(2); ++x) {
      inside.mutable_data<bool>()[y * inside.dim(1) + x] =
          logits.covers(x, y) && logits.interpolated(x, y) > 0;
    }
  }
  return inside;
}

}  // namespace pippin::results
