// What a model has found in one file, in that file's terms.
#pragma once

#include <array>
#include <variant>

#include "data/arrays.h"
#include "data/pictures.h"

namespace pippin::results {

/// A class without a name is its number.
using Label = std::variant<std::string, int64_t>;

std::string to_text(const Label& label);
Label label_at(const Tensor& labels, int64_t index);

struct ScoredLabel {
  Label label;
  double score;
};

/// In the pixels of the file.
struct Keypoint {
  double x;
  double y;
  std::optional<double> score = {};
};

struct Detection {
  int64_t index;  ///< Of its class.
  Label label;
  double score;
  std::array<double, 4> box;  ///< Left, top, right and bottom, within the file's picture.
  std::vector<Keypoint> keypoints = {};
  Tensor mask = {};  ///< A map of logits.
};

/// A class of a segmentation.
struct Region {
  int64_t index;
  Label label;
  double share;  ///< Of the part of the picture that the model saw.
};

/// A map is floats [height, width] of any size, which cover the model's input.
struct Findings {
  std::optional<PictureFrame> frame = {};
  std::vector<ScoredLabel> labels = {};                   ///< The best first.
  std::optional<std::vector<Detection>> detections = {};  ///< Likewise. Set for every detector.
  std::vector<Keypoint> keypoints = {};
  std::vector<Region> regions = {};  ///< The largest first.
  Tensor classes = {};               ///< A map.
  Tensor depth = {};                 ///< A map.
  std::vector<double> embedding = {};
  std::optional<std::string> text = {};
};

/// Reads the outputs of one run by what the model's ports mean.
Findings findings_in(const Arrays& outputs, const Model& interface,
                     const std::optional<PictureFrame>& frame);

/// The five best. Empty unless the outputs hold the scores of a classifier, for one example or for
/// each of so many windows, whose mean then counts.
std::vector<ScoredLabel> best_labels(const Arrays& outputs, const Signature& signature,
                                     int64_t windows);

/// At the picture's own size: "classes" as int32, "depth", and "mask/N" for the nth detection.
/// Where the model did not see the picture they are -1, NaN and false.
Arrays maps_on_picture(const Findings& findings);

/// Empty if nothing was read.
std::string to_text(const Findings& findings);
/// An object, with a field for each kind of finding that there is.
std::string to_json(const Findings& findings);

}  // namespace pippin::results
