// What a difference between two models means for their task.
#pragma once

#include <optional>

#include "base/tensor.h"

namespace pippin {

/// Means over the rows of one output. Each is set if the output allows it.
struct TaskLoss {
  std::string name;
  int64_t rows = 0;
  std::optional<double> cosine = {};
  std::optional<double> same_top_label = {};  ///< A share.
  std::optional<double> divergence = {};      ///< Kullback-Leibler, in nats.
  /// Set if compression has ruined the predictions.
  std::string problem = {};
};

/// Takes an output for class scores if its rows sum to one, or if its name and shape suit logits.
class TaskTally {
 public:
  /// `is_label` holds for an output that names the best of some scores.
  TaskTally(std::string name, bool is_label) : name_(std::move(name)), is_label_(is_label) {}

  void add(const Tensor& want, const Tensor& got);
  TaskLoss loss() const;

 private:
  struct Mean {
    double sum = 0;
    int64_t count = 0;

    void add(double value);
    std::optional<double> value() const;
  };

  void add_labels(const Tensor& want, const Tensor& got);

  std::string name_;
  bool is_label_;
  Mean cosine_;
  Mean same_top_label_;
  Mean divergence_;
};

/// Why the predictions no longer serve. Empty if they do, or if the loss does not tell.
std::string ruin_of(const TaskLoss& loss);

}  // namespace pippin
