#include "targets/coreml/detector.h"

#include "data/labels.h"
#include "formats/coreml/detector/write.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"
#include "steps/arguments.h"
#include "steps/detection.h"

namespace pippin {
namespace {

enum class Units : uint8_t { kNormalized, kPixels };

/// What the model's two outputs hold.
struct RawForm {
  steps::BoxFormat format;
  Units units;
  Ints classes;  ///< Those that are not the background.
};

/// Makes the scores and the boxes what Core ML's suppression takes.
class OutputRewriter : public Rewriter {
 public:
  OutputRewriter(const RawForm& form, const Port& image)
      : Rewriter(folder()), form_(form), image_(image) {}

 private:
  Value visit_result(size_t index, Value value) override {
    builder().set_source(nullptr);
    const Value rows = cast(flatten_2d(value, value.rank() - 1), DType::kFloat32);
    if (index == 0)
      return rows.dim(1) == std::ssize(form_.classes) ? rows : gather(rows, form_.classes, 1);
    const Value centred = steps::convert_boxes(rows, form_.format, steps::BoxFormat::kCxcywh);
    if (form_.units == Units::kNormalized) return centred;
    return centred /
           cast(sizes(builder(), pick(image_.type.shape(), {3, 2, 3, 2})), DType::kFloat32);
  }

  const RawForm& form_;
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
      "--detector needs two float outputs of fixed shapes, boxes [1,n,4] and scores [1,n,{}] for "
      "the labels, but there are {}; --post can arrange them",
      label_count, join(found));
}

class DetectorBackend : public Backend {
 public:
  DetectorBackend(std::unique_ptr<Backend> stage, const ConvertOptions& options)
      : stage_(std::move(stage)) {
    const Tensor labels = load_labels(options.app.labels);
    label_count_ = labels.size();
    in_context("--detector", [&] { read_settings(options.app.detector, labels); });
  }

  std::string format() const override { return stage_->format() + ", in a detector's pipeline"; }
  std::string target() const override {
    const int spec =
        std::max(coreml::version_named(stage_->target()).spec, coreml::kOldestDetector);
    return std::string(coreml::version_of_spec(spec).ios);
  }
  std::string precision() const override { return stage_->precision(); }
  std::optional<PrecisionReport> precision_report() const override {
    return stage_->precision_report();
  }
  bool compresses() const override { return stage_->compresses(); }
  bool may_replace_folder(const std::string& path) const override {
    return stage_->may_replace_folder(path);
  }

  std::vector<Obstacle> prepare(Model& model) override {
    if (!opaque_nodes(model.graph).empty()) return stage_->prepare(model);
    const auto image = std::ranges::find_if(model.signature.inputs, &Port::is_image);
    require(image != model.signature.inputs.end(),
            "--detector needs an image input; name it with --image");
    model.graph.results = scores_and_boxes(model, label_count_);
    model.graph = OutputRewriter(form_, *image).run(model.graph);
    model.signature.outputs = {{"raw_confidence", model.graph.results[0].type()},
                               {"raw_coordinates", model.graph.results[1].type()}};
    model.metadata.custom["com.apple.coreml.model.preview.type"] = "objectDetector";

    std::vector<Obstacle> obstacles = stage_->prepare(model);
    model_ = std::move(model);
    model = {.signature = coreml::detector_signature(model_.signature, detector_),
             .notices = model_.notices};
    return obstacles;
  }

  void write(const Model& /*model*/, const std::string& path) const override {
    stage_->write(model_, path);
    coreml::wrap_as_detector(path, detector_);
  }

 private:
  void read_settings(const std::string& text, const Tensor& labels) {
    const std::vector<steps::Step> parsed = steps::parse_steps("detector(" + text + ")");
    const steps::Arguments given(parsed.front().arguments,
                                 {"format", "units", "iou", "score", "background"});
    form_ = {given.choice<steps::BoxFormat>("format"), given.choice<Units>("units"),
             iota(0, labels.size())};
    if (given.has("background")) {
      require(std::erase(form_.classes, given.integer("background")) == 1 && !form_.classes.empty(),
              "label {} cannot be the background", given.integer("background"));
    }
    const bool are_names = labels.dtype() == DType::kString;
    const Shape kept{std::ssize(form_.classes)};
    detector_ = {are_names ? Tensor::from_strings(kept, pick(labels.to_strings(), form_.classes))
                           : Tensor::vector(pick(labels.to_ints(), form_.classes)),
                 given.number("iou", 0.45), given.number("score", 0.25)};
    require(0 <= detector_.iou && detector_.iou <= 1 && detector_.confidence >= 0,
            "iou must be from 0 to 1, and score not negative");
  }

  std::unique_ptr<Backend> stage_;
  int64_t label_count_;
  RawForm form_ = {};
  coreml::Detector detector_ = {};
  Model model_;  ///< The stage's.
};

}  // namespace

std::unique_ptr<Backend> detector_backend(std::unique_ptr<Backend> stage,
                                          const ConvertOptions& options) {
  require(!options.app.labels.empty(), "--detector needs --labels, and an output for Core ML");
  require(
      !options.verify,
      "a detector's pipeline gives other outputs than its source; use --verify without --detector");
  refuse_unless(options.target.empty() ||
                    coreml::version_named(options.target).spec >= coreml::kOldestDetector,
                "--detector needs ios14 or later");
  return std::make_unique<DetectorBackend>(std::move(stage), options);
}

}  // namespace pippin
