#pragma once

#include <list>

#include "base/progress.h"
#include "compression/loss_probe.h"

namespace pippin {

/// By function.
using Samples = std::map<std::string, SampleInputs>;

/// Runs a module for what its layers' inputs and errors are like.
class Calibration {
 public:
  /// The module and the layers must outlive it.
  Calibration(const Module& module, const Layers& layers, const Samples& samples,
              LossProbe::Metric metric, Progress progress);

  /// Whether the layer's inputs are seen on real samples.
  bool watches(size_t layer) const { return readers_.contains(layer); }

  /// `hessian` is null for a layer that is not watched. So that memory stays bounded, the samples
  /// run once for each batch of layers.
  void for_each_layer(std::string_view stage,
                      const std::function<void(size_t layer, const HessianFactor* hessian)>& visit);

  /// With these weights in place of the layers' own.
  double loss_with(const LossProbe::Weights& weights) const;

 private:
  struct Reader {
    const LossProbe* probe;
    const Node* node;
  };

  void collect(size_t first, size_t last);

  const Layers& layers_;
  Progress progress_;
  std::string_view stage_ = "calibrating";
  double done_ = 0;
  std::list<LossProbe> probes_;
  std::map<size_t, Reader> readers_;  ///< By layer.
  std::optional<size_t> batch_;       ///< The first layer of those whose hessian is at hand.
  std::map<size_t, std::shared_ptr<const HessianFactor>> hessians_;
};

}  // namespace pippin
