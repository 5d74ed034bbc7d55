// Linear models, support vector machines and trees, each as the body of one model.
#pragma once

#include "ir/graph.h"
#include "wire/writer.h"

namespace pippin::coreml::classical {

struct Predictor {
  int type;  ///< The field of the Model message.
  wire::Writer body;
  Value features;
};

/// Past reshapes and the casts that change no number by more than its rounding.
Value source_of(Value x);

/// A classifier that gives these scores, if Core ML has one. The labels are left to add.
std::optional<Predictor> classifier_of_scores(Value scores);
/// `node` is an Svm that gives its winner or its probabilities.
Predictor support_vector_classifier(const Node& node);

/// One regressor for all of a node's results, or one for each. Empty if Core ML has none.
std::vector<Predictor> regressors(const Node& node);

/// A packed list of doubles.
wire::Writer doubles(int field, const std::vector<double>& numbers);

}  // namespace pippin::coreml::classical
