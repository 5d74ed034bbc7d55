#pragma once

#include "compression/compress.h"
#include "tuning/auto_precision.h"
#include "tuning/numerics.h"
#include "verification/inputs/sample_inputs.h"

namespace pippin {

/// The passes that trade accuracy for speed and size, for any target that computes in fp16. They
/// refer to the tuner, and come in this order.
class Tuner {
 public:
  Tuner(Numerics numerics, Progress progress)
      : numerics_(std::move(numerics)), progress_(std::move(progress)) {}

  /// Notes what the inputs are, and whether fp16 is worth trying. It comes before any pass that
  /// changes the graph.
  Pass survey();
  /// Takes the integer arithmetic out of a quantised source. It comes before optimisation.
  Pass unquantise();
  /// For fp32, widens what the source computes in fp16.
  Pass widen();
  Pass lower_precision();
  /// `storage` is asked when the pass runs.
  Pass compress(std::function<WeightStorage()> storage = [] { return WeightStorage(); });
  const std::optional<CompressionReport>& compression() const { return compression_; }

  /// Whether the model is to compute in fp16, which holds from the survey on.
  bool uses_halves() const { return numerics_.precision != Precision::kFp32; }
  /// Empty for a model that is all in fp32.
  const std::optional<PrecisionReport>& report() const { return report_; }
  /// "fp32", "fp16" or "mixed".
  std::string precision() const;

 private:
  std::string reason_for_fp32(const Module& module) const;
  /// By the plan, or else by a search that makes it.
  void lower(Model& model, std::optional<PrecisionPlan>& plan);

  Numerics numerics_;
  Progress progress_;
  std::map<std::string, SampleInputs> samples_;  ///< By function.
  std::optional<PrecisionReport> report_;
  std::optional<CompressionReport> compression_;
};

}  // namespace pippin
