// The pipeline that Vision takes for an object detector: a model, then Core ML's own suppression.
#pragma once

#include "formats/coreml/container/versions.h"
#include "ir/model.h"

namespace pippin::coreml {

/// Before it, Core ML's suppression takes only doubles.
inline constexpr int kOldestDetector = kIos14;

struct Detector {
  Tensor labels;
  /// The thresholds for an app that gives none.
  double iou;
  double confidence;
};

/// The pipeline's ports, given those of its first stage.
Signature detector_signature(const Signature& stage, const Detector& detector);

/// The most bytes that `wrap_as_detector` adds to this stage.
int64_t pipeline_size(const Model& stage, const Detector& detector);

/// Makes the .mlmodel or package at `path` the pipeline's first stage. Its two outputs are the
/// scores [n, labels] and the boxes [n, 4], each a centre and a size as fractions of the picture.
void wrap_as_detector(const std::string& path, const Detector& detector);

}  // namespace pippin::coreml
