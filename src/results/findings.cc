#include "results/findings.h"

#include <cmath>

#include "base/lists.h"
#include "ops/shape.h"
#include "results/maps.h"
#include "results/objects.h"
#include "runtime/evaluate.h"

namespace pippin::results {
namespace {

/// Absent unless the tensor is one map.
Tensor as_map(const Tensor& tensor) {
  const Shape sides = without_ones(tensor.shape());
  if (sides.size() != 2 || tensor.size() == 0) return {};
  return tensor.cast(DType::kFloat32).reshaped(sides);
}

std::vector<Region> regions_of(const Tensor& classes, const Tensor& labels,
                               const PictureFrame& frame) {
  const std::vector<float> cells = FramedMap(classes, frame).cells_on_picture();
  std::map<int64_t, double> counts;
  for (const float index : cells) ++counts[static_cast<int64_t>(index)];
  std::vector<Region> regions;
  regions.reserve(counts.size());
  for (const auto& [index, count] : counts)
    regions.push_back({index, label_at(labels, index), count / static_cast<double>(cells.size())});
  std::ranges::stable_sort(regions, std::greater(), &Region::share);
  return regions;
}

std::string spelled(const Tensor& tokens, const Tensor& alphabet) {
  std::string text;
  for (const int64_t token : tokens.to_ints()) {
    if (token >= 0) text += to_text(label_at(alphabet, token));
  }
  return text;
}

/// Heat maps are laid out as the picture is.
Tensor with_points_first(const Tensor& maps, const Applied& applied) {
  const auto is_last = [](const auto& image) { return image.second.channels_last; };
  if (std::ranges::none_of(applied.images, is_last)) return maps;
  return evaluate(Transpose{{0, 3, 1, 2}}, {maps}).front();
}

void read_port(const Port& port, const Tensor& values, const Manifest& manifest, Findings& found) {
  const Tensor& labels = port.info.labels;
  const bool is_one_row = values.rank() == 2 && values.dim(0) == 1;
  if (port.means(Meaning::kTokens) && labels && is_one_row) found.text = spelled(values, labels);
  if (manifest.task == "embed" && is_one_row && is_float(values.dtype()) && found.embedding.empty())
    found.embedding = values.to_doubles();
  if (!found.frame || found.detections || port.means(Meaning::kTokens)) return;
  if (port.means(Meaning::kDepth) || (manifest.task == "depth" && !found.depth))
    found.depth = as_map(values);
  if (labels && is_integer(values.dtype()) && as_map(values)) {
    found.classes = as_map(values);
    found.regions = regions_of(found.classes, labels, *found.frame);
  }
  if (manifest.task == "pose" && found.keypoints.empty() && values.rank() == 4 &&
      values.dim(0) == 1 && values.dim(1) > 1 && values.dim(2) > 1)
    found.keypoints = peaks_of(with_points_first(values, manifest.applied), *found.frame);
}

}  // namespace

Label label_at(const Tensor& labels, int64_t index) {
  if (!labels || index < 0 || index >= labels.size()) return index;
  if (labels.dtype() != DType::kString) return labels.to_ints()[index];
  return labels.to_strings()[index];
}

std::vector<ScoredLabel> best_labels(const Arrays& outputs, const Signature& signature,
                                     int64_t windows) {
  constexpr int64_t kShownLabels = 5;
  const Tensor& labels = signature.labels;
  const auto port = std::ranges::find(signature.outputs, Port::Role::kScores, &Port::role);
  const Tensor* scores =
      port != signature.outputs.end() ? find_array(outputs, port->name) : nullptr;
  if (scores == nullptr || !labels || scores->size() != labels.size() * windows) return {};

  const std::vector<double> all = scores->to_doubles();
  std::vector<double> means(labels.size());
  for (size_t i = 0; i < all.size(); ++i)
    means[i % means.size()] += all[i] / static_cast<double>(windows);
  const auto rank_of = [&](int64_t i) { return std::isnan(means[i]) ? -HUGE_VAL : means[i]; };
  Ints order = iota(0, labels.size());
  std::ranges::stable_sort(order, std::greater(), rank_of);
  std::vector<ScoredLabel> best;
  for (const int64_t i : sublist(order, 0, std::min(kShownLabels, labels.size())))
    best.push_back({label_at(labels, i), means[i]});
  return best;
}

Arrays maps_on_picture(const Findings& findings) {
  if (!findings.frame) return {};
  const auto framed = [&frame = *findings.frame](const Tensor& map) {
    return FramedMap(map, frame);
  };
  Arrays maps;
  if (findings.classes) {
    const Tensor classes = framed(findings.classes).on_picture(&FramedMap::nearest, -1);
    maps.push_back({"classes", classes.cast(DType::kInt32)});
  }
  if (findings.depth)
    maps.push_back({"depth", framed(findings.depth).on_picture(&FramedMap::interpolated, NAN)});
  for (size_t i = 0; findings.detections && i < findings.detections->size(); ++i) {
    const Detection& found = (*findings.detections)[i];
    if (found.mask)
      maps.push_back({fmt::format("mask/{}", i), mask_on_picture(found, *findings.frame)});
  }
  return maps;
}

Findings findings_in(const Arrays& outputs, const Model& interface,
                     const std::optional<PictureFrame>& frame) {
  const Signature& ports = interface.signature;
  Findings found{frame, best_labels(outputs, ports, 1)};
  if (frame) found.detections = detections_in(outputs, ports, *frame);
  if (frame && !found.detections) found.keypoints = keypoints_in(outputs, ports, *frame);
  for (const Port& port : ports.outputs) {
    const Tensor* values = find_array(outputs, port.name);
    if (values != nullptr && is_number(values->dtype()))
      read_port(port, *values, interface.manifest, found);
  }
  return found;
}

}  // namespace pippin::results
