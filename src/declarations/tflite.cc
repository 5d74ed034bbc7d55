// TFLite's metadata, as its reader has put it among the model's entries.
#include "base/words.h"
#include "declarations/readers.h"

namespace pippin::declarations {
namespace {

/// MediaPipe keeps the anchors and thresholds of its face detectors in its own code.
void declare_blaze_face(AnchorGrid anchors, double score, Declared& declared) {
  declared.task = "detect";
  declared.head = Head::kBlazeFace;
  declared.anchors = std::move(anchors);
  declared.labels = R"(["face"])";
  declared.keypoint_shape = {6, 2};
  declared.score = score;
  declared.iou = 0.3;
  declared.framing = Framing{.fit = Framing::Fit::kLetterbox};
}

}  // namespace

void read_tflite(const Entries& metadata, Declared& declared) {
  const Json mean = Json::parse("[" + text_entry(metadata, "tflite.mean") + "]", nullptr, false);
  const Json deviation =
      Json::parse("[" + text_entry(metadata, "tflite.std") + "]", nullptr, false);
  const auto are_numbers = [](const Json& list) {
    const auto is_number = [](const Json& item) { return item.is_number(); };
    return list.is_array() && !list.empty() && std::all_of(list.begin(), list.end(), is_number);
  };
  if (are_numbers(mean) && are_numbers(deviation) && mean.size() == deviation.size() &&
      std::count(deviation.begin(), deviation.end(), 0) == 0)
    declared.normalisation = normalisation_of(1, mean, deviation);
  if (metadata.contains("tflite.labels")) {
    declared.labels = Json(split_text(metadata.at("tflite.labels"), "\n"))
                          .dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  const std::string name = text_entry(metadata, "tflite.name");
  if (mentions(name, {"classif"})) declared.task = "classify";
  if (mentions(name, {"detect"})) declared.task = "detect";
  if (mentions(name, {"segment"})) declared.task = "segment";
  if (mentions(name, {"embed"})) declared.task = "embed";
  if (name == "Short Range Face Detection") declare_blaze_face({{8, 16}, {2, 6}}, 0.5, declared);
  if (name == "Full Range Face Detection") declare_blaze_face({{4}, {1}}, 0.6, declared);
}

}  // namespace pippin::declarations
