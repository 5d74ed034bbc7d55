// Findings as text for people, and as JSON for programs.
#include <nlohmann/json.hpp>

#include "results/findings.h"
#include "results/maps.h"

namespace pippin::results {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Label& label) {
  return std::visit([](const auto& value) { return Json(value); }, label);
}

Json json_of(const std::vector<Keypoint>& points) {
  Json list = Json::array();
  for (const Keypoint& point : points) {
    list.push_back({{"x", point.x}, {"y", point.y}});
    if (point.score) list.back()["score"] = *point.score;
  }
  return list;
}

Json json_of(const Detection& detection) {
  Json json{
      {"label", json_of(detection.label)}, {"score", detection.score}, {"box", detection.box}};
  if (!detection.keypoints.empty()) json["keypoints"] = json_of(detection.keypoints);
  return json;
}

std::optional<Interval> depth_range(const Findings& findings) {
  if (!findings.depth || !findings.frame) return {};
  const std::vector<float> cells = FramedMap(findings.depth, *findings.frame).cells_on_picture();
  if (cells.empty()) return {};
  return Interval{std::ranges::min(cells), std::ranges::max(cells)};
}

std::string listed(const std::vector<Detection>& detections) {
  if (detections.empty()) return "Nothing was detected\n";
  std::string text = "Detections (left, top, right, bottom)\n";
  for (const Detection& found : detections) {
    const auto [left, top, right, bottom] = found.box;
    text += fmt::format("  {:>6.3f}  {:>5.0f} {:>5.0f} {:>5.0f} {:>5.0f}  {}\n", found.score, left,
                        top, right, bottom, to_text(found.label));
  }
  return text;
}

}  // namespace

std::string to_text(const Label& label) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, label);
}

std::string to_text(const Findings& findings) {
  std::string text = findings.labels.empty() ? "" : "Best labels\n";
  for (const auto& [label, score] : findings.labels)
    text += fmt::format("  {:>10.4g}  {}\n", score, to_text(label));
  if (findings.detections) text += listed(*findings.detections);
  if (!findings.keypoints.empty()) text += "Keypoints (x, y)\n";
  for (const auto& [x, y, score] : findings.keypoints)
    text += fmt::format("  {:>6}  {:>5.0f} {:>5.0f}\n", score ? fmt::format("{:.3f}", *score) : "",
                        x, y);
  if (!findings.regions.empty()) text += "Regions\n";
  for (const Region& region : findings.regions)
    text += fmt::format("  {:>5.1f}%  {}\n", 100 * region.share, to_text(region.label));
  if (const std::optional<Interval> depths = depth_range(findings))
    text += fmt::format("Depth from {:.4g} to {:.4g}\n", depths->lowest, depths->highest);
  return findings.text ? text + *findings.text + "\n" : text;
}

std::string to_json(const Findings& findings) {
  Json json = Json::object();
  for (const auto& [label, score] : findings.labels)
    json["labels"].push_back({{"label", json_of(label)}, {"score", score}});
  if (findings.detections) {
    Json& list = json["detections"] = Json::array();
    for (const Detection& detection : *findings.detections) list.push_back(json_of(detection));
  }
  if (!findings.keypoints.empty()) json["keypoints"] = json_of(findings.keypoints);
  for (const Region& region : findings.regions)
    json["regions"].push_back({{"label", json_of(region.label)}, {"share", region.share}});
  if (const std::optional<Interval> depths = depth_range(findings))
    json["depth_range"] = {depths->lowest, depths->highest};
  if (!findings.embedding.empty()) json["embedding"] = findings.embedding;
  if (findings.text) json["text"] = *findings.text;
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace pippin::results
