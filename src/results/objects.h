// A detector's outputs, as boxes and points on the picture that was given.
#pragma once

#include "results/findings.h"

namespace pippin::results {

/// Nothing unless the model is a pipeline for Vision, or its steps end in scale_boxes.
std::optional<std::vector<Detection>> detections_in(const Arrays& outputs, const Signature& ports,
                                                    const PictureFrame& frame);

/// The points that scale_points gave, for a model without boxes.
std::vector<Keypoint> keypoints_in(const Arrays& outputs, const Signature& ports,
                                   const PictureFrame& frame);

/// The peak of each of the maps [1, points, height, width].
std::vector<Keypoint> peaks_of(const Tensor& heat_maps, const PictureFrame& frame);

/// Takes the outputs of scale_boxes and scale_points from the input's pixels to the file's.
void move_to_file(Arrays& outputs, const Signature& ports, const PictureFrame& frame);

}  // namespace pippin::results
