#include "results/objects.h"

#include <cmath>

#include "base/lists.h"

namespace pippin::results {
namespace {

using Numbers = std::vector<double>;

/// Only the steps that scale them make ports of these meanings.
bool is_in_pixels(const Port& port, Meaning meaning) {
  return port.means(meaning) && port.info.origin == Origin::kSource;
}

/// The first output that passes the test. Its tensor is absent if there is none.
template <class Test>
std::pair<const Port*, Tensor> output_where(const Arrays& outputs, const Signature& ports,
                                            const Test& test) {
  for (const Port& port : ports.outputs) {
    const Tensor* tensor = find_array(outputs, port.name);
    if (tensor != nullptr && is_number(tensor->dtype()) && test(port, *tensor))
      return {&port, *tensor};
  }
  return {};
}

std::array<double, 4> box_on_file(std::array<double, 4> corners, const PictureFrame& frame) {
  for (int i = 0; i < 4; ++i) {
    const int axis = 1 - i % 2;
    corners[i] = std::clamp<double>(frame.to_original(axis, corners[i]), 0, frame.original[axis]);
  }
  return corners;
}

std::vector<Keypoint> points_on_file(std::span<const double> numbers, size_t width,
                                     const PictureFrame& frame) {
  std::vector<Keypoint> points;
  for (size_t i = 0; width >= 2 && i + width <= numbers.size(); i += width) {
    points.push_back({frame.to_original(1, numbers[i]), frame.to_original(0, numbers[i + 1])});
    if (width > 2) points.back().score = numbers[i + 2];
  }
  return points;
}

/// Publishers interpolate a mask before its sigmoid.
Tensor mask_logits(std::span<const float> probabilities, const Shape& shape) {
  constexpr float kLeast = 1e-7F;
  Tensor logits(DType::kFloat32, shape);
  for (int64_t i = 0; i < logits.size(); ++i) {
    const float share = std::clamp(probabilities[i], kLeast, 1 - kLeast);
    logits.mutable_data<float>()[i] = std::log(share / (1 - share));
  }
  return logits;
}

std::optional<std::vector<Detection>> from_vision(const Arrays& outputs, const Signature& ports,
                                                  const PictureFrame& frame) {
  const auto scores = output_where(outputs, ports, [](const Port& port, const Tensor& x) {
    const Tensor& labels = port.info.labels;
    return labels && is_float(x.dtype()) && x.rank() == 2 && x.dim(1) == labels.size();
  });
  if (!scores.second) return {};
  const Tensor boxes =
      output_where(outputs, ports, [&](const Port& port, const Tensor& x) {
        return &port != scores.first && x.shape() == Shape{scores.second.dim(0), 4};
      }).second;
  if (!boxes) return {};
  const Numbers all_scores = scores.second.to_doubles();
  const Numbers centred = boxes.to_doubles();
  const int64_t classes = scores.second.dim(1);
  const auto height = static_cast<double>(frame.input[0]);
  const auto width = static_cast<double>(frame.input[1]);
  std::vector<Detection> found;
  for (int64_t row = 0; row < boxes.dim(0); ++row) {
    const std::span<const double> own(&all_scores[row * classes], classes);
    const int64_t best = std::ranges::max_element(own) - own.begin();
    const double* box = &centred[row * 4];
    const std::array corners{(box[0] - box[2] / 2) * width, (box[1] - box[3] / 2) * height,
                             (box[0] + box[2] / 2) * width, (box[1] + box[3] / 2) * height};
    if (own[best] > 0)
      found.push_back({best, label_at(scores.first->info.labels, best), own[best],
                       box_on_file(corners, frame)});
  }
  return found;
}

/// Each output has a row for each box, and its type tells what it holds.
std::optional<std::vector<Detection>> from_steps(const Arrays& outputs, const Signature& ports,
                                                 const PictureFrame& frame) {
  const Tensor boxes = output_where(outputs, ports, [](const Port& port, const Tensor& x) {
                         return is_in_pixels(port, Meaning::kBoxes) && x.rank() == 3 &&
                                x.dim(0) == 1 && x.dim(2) == 4;
                       }).second;
  if (!boxes) return {};
  const auto column = [&](int64_t rank, bool of_floats, bool of_points) {
    return output_where(outputs, ports, [&](const Port& port, const Tensor& x) {
      return x.rank() == rank && x.dim(0) == 1 && x.dim(1) == boxes.dim(1) &&
             is_float(x.dtype()) == of_floats && port.means(Meaning::kKeypoints) == of_points;
    });
  };
  const Tensor scores = column(2, true, false).second;
  const auto [classes_port, classes] = column(2, false, false);
  const Tensor points = column(4, true, true).second;
  const Tensor masks = column(4, true, false).second;
  if (!scores || !classes) return {};

  const Numbers corners = boxes.to_doubles();
  const Numbers all_scores = scores.to_doubles();
  const Ints indices = classes.to_ints();
  const Numbers all_points = points ? points.to_doubles() : Numbers();
  const std::vector<float> all_masks = masks ? masks.to_vector<float>() : std::vector<float>();
  std::vector<Detection> found;
  for (size_t row = 0; row < indices.size(); ++row) {
    if (!(all_scores[row] > 0) || indices[row] < 0) continue;
    const double* box = &corners[row * 4];
    Detection detection{indices[row], label_at(classes_port->info.labels, indices[row]),
                        all_scores[row], box_on_file({box[0], box[1], box[2], box[3]}, frame)};
    if (points) {
      const size_t size = all_points.size() / indices.size();
      detection.keypoints =
          points_on_file(std::span(all_points).subspan(row * size, size), points.dim(3), frame);
    }
    if (masks) {
      const size_t size = all_masks.size() / indices.size();
      detection.mask =
          mask_logits(std::span(all_masks).subspan(row * size, size), sublist(masks.shape(), 2));
    }
    found.push_back(std::move(detection));
  }
  return found;
}

}  // namespace

std::optional<std::vector<Detection>> detections_in(const Arrays& outputs, const Signature& ports,
                                                    const PictureFrame& frame) {
  std::optional<std::vector<Detection>> found = from_vision(outputs, ports, frame);
  if (!found) found = from_steps(outputs, ports, frame);
  if (found) std::ranges::stable_sort(*found, std::greater(), &Detection::score);
  return found;
}

std::vector<Keypoint> keypoints_in(const Arrays& outputs, const Signature& ports,
                                   const PictureFrame& frame) {
  const Tensor points = output_where(outputs, ports, [](const Port& port, const Tensor& x) {
                          return is_in_pixels(port, Meaning::kKeypoints) && x.rank() >= 2;
                        }).second;
  if (!points) return {};
  return points_on_file(points.to_doubles(), points.shape().back(), frame);
}

std::vector<Keypoint> peaks_of(const Tensor& heat_maps, const PictureFrame& frame) {
  const Numbers heat = heat_maps.to_doubles();
  const int64_t cells = heat_maps.dim(2) * heat_maps.dim(3);
  const auto centre_of = [&](int axis, int64_t cell) {
    const double side = static_cast<double>(frame.input[axis]) / heat_maps.dim(2 + axis);
    return frame.to_original(axis, (static_cast<double>(cell) + 0.5) * side);
  };
  std::vector<Keypoint> points;
  for (int64_t first = 0; first < heat_maps.size(); first += cells) {
    const std::span<const double> map(&heat[first], cells);
    const int64_t peak = std::ranges::max_element(map) - map.begin();
    points.push_back(
        {centre_of(1, peak % heat_maps.dim(3)), centre_of(0, peak / heat_maps.dim(3)), map[peak]});
  }
  return points;
}

void move_to_file(Arrays& outputs, const Signature& ports, const PictureFrame& frame) {
  if (frame.original == frame.input && frame.scaled == frame.input) return;
  for (const Port& port : ports.outputs) {
    const auto array = std::ranges::find(outputs, port.name, &Array::name);
    const bool are_boxes = is_in_pixels(port, Meaning::kBoxes);
    if (array == outputs.end() || (!are_boxes && !is_in_pixels(port, Meaning::kKeypoints)) ||
        array->tensor.rank() == 0 || !is_float(array->tensor.dtype()))
      continue;
    Numbers numbers = array->tensor.to_doubles();
    const size_t width = array->tensor.shape().back();
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (are_boxes || i % width < 2)
        numbers[i] = frame.to_original(i % width % 2 == 0 ? 1 : 0, numbers[i]);
    }
    array->tensor = Tensor::of(array->tensor.shape(), numbers).cast(DType::kFloat32);
  }
}

}  // namespace pippin::results
