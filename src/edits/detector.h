// The edit that makes a model's boxes and scores what Vision's suppression takes.
#pragma once

#include "ir/model.h"

namespace pippin {

/// The indices of the labels that are not the background.
Ints classes_of(const Applied::Detector& detector, int64_t label_count);

/// The two outputs become the scores [n, classes], and the boxes [n, 4] as a centre and a size in
/// fractions of the picture. The graph is tidy.
void arrange_for_vision(Model& model, const Applied::Detector& detector, int64_t label_count);

/// After that, fails if the scores are seen to leave 0 to 1.
void require_probabilities(const Model& model);

/// And then the suppression that Core ML's pipeline runs. Its outputs get these names.
void suppress_as_vision(Model& model, const Applied::Detector& detector,
                        const std::vector<Port>& outputs);

}  // namespace pippin
