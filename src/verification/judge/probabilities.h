// The measures of outputs that predict classes.
#pragma once

#include "verification/judge/task_measures.h"

namespace pippin {

/// The probabilities that two models give, as [rows, classes]. With one class, each row is a yes or
/// no of its own.
struct Predictions {
  Tensor want;
  Tensor got;
  /// The step between the smallest probabilities that the model can give.
  double resolution = 1e-7;
  /// The source's, if the output holds logits.
  std::optional<Dense> logits = {};

  /// The source's values tell whether they are logits, and along which axis classes compete.
  static Predictions of(const Tensor& want, const Tensor& got, const OutputTraits& traits);
  static Predictions of_logits(const Dense& want, const Tensor& got);

  /// The divergence, and the labels, detections or regions that change.
  TaskReadings read(bool is_mask) const;
  /// With both perplexities, if the `tokens` of the text are given.
  Readings read_text(const Tensor& tokens) const;
};

}  // namespace pippin
