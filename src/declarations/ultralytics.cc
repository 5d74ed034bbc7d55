// The entries that Ultralytics writes into an exported model.
#include "base/words.h"
#include "declarations/readers.h"

namespace pippin::declarations {
namespace {

/// Empty unless it is a list of two sizes.
Ints pair_in(const Json& list) {
  constexpr int64_t kLargest = 1 << 14;
  const auto is_size = [](const Json& item) {
    return item.is_number_integer() && item > 0 && item <= kLargest;
  };
  const bool is_pair = list.is_array() && list.size() == 2 && is_size(list[0]) && is_size(list[1]);
  return is_pair ? list.get<Ints>() : Ints();
}

}  // namespace

void read_ultralytics(const Entries& metadata, Declared& declared) {
  constexpr double kMarginLevel = 114;
  const Ints size = pair_in(json_entry(metadata, "imgsz"));
  if (size.empty() || !metadata.contains("names")) return;
  declared.task = text_entry(metadata, "task");
  declared.labels = metadata.at("names");
  declared.normalisation = normalisation_of(1.0 / 255, {0}, {1});
  if (declared.task == "classify") {
    declared.framing = Framing{Framing::Fit::kCrop, size};
    return;
  }
  if (mentions(text_entry(metadata, "description"), {"detr"})) {
    declared.framing = Framing{.size = size};
    return;
  }
  declared.framing = Framing{.fit = Framing::Fit::kLetterbox, .size = size, .fill = kMarginLevel};
  declared.keypoint_shape = pair_in(json_entry(metadata, "kpt_shape"));
  const bool is_finished = text_entry(metadata, "end2end") == "True" ||
                           mentions(text_entry(metadata, "args"), {"'nms': true"});
  declared.head = is_finished ? Head::kYoloFinished : Head::kYolo;
  declared.iou = 0.7;
}

}  // namespace pippin::declarations
