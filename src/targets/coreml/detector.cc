#include "targets/coreml/detector.h"

#include "base/option.h"
#include "formats/coreml/detector/write.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// The positions of the labels that are not the background.
Ints classes_of(const DetectorOptions& options) {
  Ints classes = iota(0, options.labels.size());
  if (options.background) {
    require(std::erase(classes, *options.background) == 1 && !classes.empty(),
            "{}: label {} cannot be the background", Option{"detector"}, *options.background);
  }
  return classes;
}

Tensor picked_labels(const Tensor& labels, const Ints& indices) {
  if (labels.dtype() != DType::kString) return Tensor::vector(pick(labels.to_ints(), indices));
  return Tensor::from_strings({std::ssize(indices)}, pick(labels.to_strings(), indices));
}

/// Makes the scores and the boxes what Core ML's suppression takes.
class OutputRewriter : public Rewriter {
 public:
  OutputRewriter(const DetectorOptions& form, const Port& image)
      : Rewriter(folder()), form_(form), image_(image) {}

 private:
  Value visit_result(size_t index, Value value) override {
    builder().set_source(nullptr);
    const Value rows = cast(flatten_2d(value, value.rank() - 1), DType::kFloat32);
    if (index == 0) return form_.background ? gather(rows, classes_of(form_), 1) : rows;
    const Value centred = steps::convert_boxes(rows, form_.format, steps::BoxFormat::kCxcywh);
    if (!form_.in_pixels) return centred;
    return centred /
           cast(sizes(builder(), pick(image_.type.shape(), {3, 2, 3, 2})), DType::kFloat32);
  }

  const DetectorOptions& form_;
  const Port& image_;
};

bool is_rows(const Type& type, int64_t columns) {
  if (!type.is_static() || !is_float(type.dtype()) || type.rank() < 2 ||
      type.shape().back() != columns)
    return false;
  return all_equal(sublist(type.shape(), 0, type.rank() - 2), 1);
}

/// The outputs as the scores, then the boxes. Where both could be the boxes, the first is.
Values scores_and_boxes(const Model& model, int64_t label_count) {
  const Values& results = model.graph.results;
  for (const size_t boxes : {0, 1}) {
    if (results.size() != 2 || !is_rows(results[boxes].type(), 4) ||
        !is_rows(results[1 - boxes].type(), label_count))
      continue;
    if (results[0].dim(-2) == results[1].dim(-2)) return {results[1 - boxes], results[boxes]};
  }
  std::vector<std::string> found;
  for (const Port& port : model.signature.outputs)
    found.push_back(fmt::format("'{}' ({})", port.name, port.type));
  fail(
      "{} needs two float outputs of fixed shapes, boxes [1,n,4] and scores [1,n,{}] for "
      "the labels, but there are {}; {} can arrange them",
      Option{"detector"}, label_count, join(found), Option{"post"});
}

void arrange_outputs(Model& model, const DetectorOptions& options) {
  if (!opaque_nodes(model.graph).empty()) return;  // The stage tells of those.
  const auto image = std::ranges::find_if(model.signature.inputs, &Port::is_image);
  require(image != model.signature.inputs.end(), "{} needs an image input; name it with {}",
          Option{"detector"}, Option{"image"});
  model.graph.results = scores_and_boxes(model, options.labels.size());
  model.graph = OutputRewriter(options, *image).run(model.graph);
  model.signature.outputs = {{"raw_confidence", model.graph.results[0].type()},
                             {"raw_coordinates", model.graph.results[1].type()}};
  model.metadata.custom["com.apple.coreml.model.preview.type"] = "objectDetector";
}

class DetectorBackend : public Backend {
 public:
  DetectorBackend(std::unique_ptr<Backend> stage, const DetectorOptions& options)
      : stage_(std::move(stage)),
        options_(options),
        detector_{picked_labels(options.labels, classes_of(options)), options.iou, options.score} {}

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
  bool is_comparable() const override { return false; }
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
