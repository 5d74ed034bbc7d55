// What a change to a model costs, as one number that adds up over small changes.
#pragma once

#include "runtime/datum.h"
#include "verification/judge/exposure.h"
#include "verification/judge/output_traits.h"

namespace pippin {

class OutputLoss {
 public:
  enum class Metric : uint8_t {
    kTask,   ///< The measures of a verification: in nats, or else as a share of noise.
    kNoise,  ///< The share of noise in the worst output.
  };

  OutputLoss(const Model& model, Metric metric);

  Metric metric() const { return metric_; }
  /// The values that it compares: the outputs, and the dense values that they hide.
  const Values& values() const { return values_; }
  /// For one run's `values`.
  double between(const Data& want, const Data& got) const;
  /// Whether an error would show in the task's measures of such results. It does not if a detector
  /// finds nothing, say.
  bool is_telling(const Data& want) const;

 private:
  struct Part {
    OutputTraits traits;
    std::optional<Dense> form = {};  ///< Set for a dense value.
  };
  struct Reckoning {
    double loss;
    bool is_telling = true;
  };

  Reckoning reckon(const Part& part, const Tensor& want, const Tensor& got) const;

  Metric metric_;
  Values values_;
  std::vector<Part> parts_;
};

}  // namespace pippin
