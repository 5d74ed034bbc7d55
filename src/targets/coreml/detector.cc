#include "targets/coreml/detector.h"

#include "base/lists.h"
#include "base/option.h"
#include "edits/detector.h"
#include "formats/coreml/detector/write.h"

namespace pippin {
namespace {

Tensor picked_labels(const Tensor& labels, const Ints& indices) {
  if (labels.dtype() != DType::kString) return Tensor::vector(pick(labels.to_ints(), indices));
  return Tensor::from_strings({std::ssize(indices)}, pick(labels.to_strings(), indices));
}

void arrange_outputs(Model& model, const DetectorOptions& options) {
  if (!opaque_nodes(model.graph).empty()) return;  // The stage tells of those.
  arrange_for_vision(model, options, options.labels.size());
  require_probabilities(model);
  model.metadata.custom["com.apple.coreml.model.preview.type"] = "objectDetector";
}

class DetectorBackend : public Backend {
 public:
  DetectorBackend(std::unique_ptr<Backend> stage, const DetectorOptions& options)
      : stage_(std::move(stage)),
        options_(options),
        detector_{picked_labels(options.labels, classes_of(options, options.labels.size())),
                  options.iou, options.score} {}

  Passes passes() override {
    Passes all = stage_->passes();
    all.insert(
        std::ranges::find(all, "optimise", &Pass::name) + 1,
        each_function("detector", [this](Model& model) { arrange_outputs(model, options_); }));
    return all;
  }
  Obstacles advice() const override { return stage_->advice(); }

  void write(const Module& module, const std::string& path) const override {
    stage_->write(module, path);
    placement_ = stage_->placement(path);
    coreml::wrap_as_detector(path, detector_);
  }

  int64_t size_of(const Module& module) const override {
    return stage_->size_of(module) + coreml::pipeline_size(module.main(), detector_);
  }

  OutputFacts facts() const override {
    OutputFacts facts = stage_->facts();
    const int spec = std::max(coreml::version_named(facts.target).spec, coreml::kOldestDetector);
    facts.format += ", in a detector's pipeline";
    facts.target = coreml::version_of_spec(spec).ios;
    return facts;
  }
  Signature signature(const Model& function) const override {
    return coreml::detector_signature(function.signature, detector_);
  }
  std::optional<Placement> placement(const std::string& /*path*/) const override {
    return placement_;
  }

  bool writes_foreign_nodes() const override { return stage_->writes_foreign_nodes(); }
  bool may_replace_folder(const std::string& path) const override {
    return stage_->may_replace_folder(path);
  }

 private:
  std::unique_ptr<Backend> stage_;
  DetectorOptions options_;
  coreml::Detector detector_;
  mutable std::optional<Placement> placement_;  ///< The stage's, from before it was wrapped.
};

}  // namespace

std::unique_ptr<Backend> with_detector(std::unique_ptr<Backend> stage,
                                       const TargetOptions& options) {
  if (!options.core_ml.detector) return stage;
  refuse_unless(options.system.empty() ||
                    coreml::version_named(options.system).spec >= coreml::kOldestDetector,
                "{} needs ios14 or later", Option{"detector"});
  return std::make_unique<DetectorBackend>(std::move(stage), *options.core_ml.detector);
}

}  // namespace pippin
