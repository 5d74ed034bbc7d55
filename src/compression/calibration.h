#pragma once

#include <list>

#include "base/progress.h"
#include "compression/layers.h"
#include "compression/probing/trials.h"

namespace pippin {

/// By function.
using Samples = std::map<std::string, SampleInputs>;

/// Runs a module for what its layers' inputs and errors are like. Each method makes one pass over
/// the layers, and holds one layer's weights and moments at a time.
class Calibration {
 public:
  /// Gives the factor of a layer's inputs, rotated or not. Null if they are not at hand.
  using Hessians = std::function<const HessianFactor*(bool is_rotated)>;
  /// What a layer's weights become, in fp32. Absent if they stay as they are.
  using Rounding = std::function<Tensor(size_t layer, const Hessians& hessians)>;

  /// The module and the layers must outlive it.
  Calibration(const Module& module, const Layers& layers, const Samples& samples,
              OutputLoss::Metric metric, Progress progress);

  /// Whether the layer's inputs are seen on real samples.
  bool watches(size_t layer) const { return readers_.contains(layer); }

  /// Visits each layer that is watched.
  void for_each_watched(std::string_view stage,
                        const std::function<void(size_t layer, const Hessians& hessians)>& visit);

  struct Cost {
    double loss = 0;
    /// False if the inputs were seeded, or gave the task nothing to find, or never met the layer.
    bool is_evident = false;
  };
  /// For each layer, what it costs to round it alone.
  std::vector<Cost> cost_of_each(const Rounding& rounding);
  double loss_of_all(const Rounding& rounding);

 private:
  /// `readers` are the nodes of the present stage that read the layer.
  using Visit =
      std::function<void(size_t layer, const std::vector<const Node*>& readers, const Hessians&)>;

  void sweep(const Probe& probe, double most_work, std::string_view stage, const Visit& visit,
             Trials* trials);
  Trials try_roundings(const Probe& probe, Trials::Reach reach, const Rounding& rounding);

  const Layers& layers_;
  Progress progress_;
  std::list<Probe> probes_;
  std::map<size_t, const Node*> readers_;  ///< By layer, the node whose input is watched.
};

}  // namespace pippin
