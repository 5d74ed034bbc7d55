#include "edits/detector.h"

#include "base/lists.h"
#include "base/option.h"
#include "edits/probe.h"
#include "formats/coreml/formulas/formulas.h"
#include "ir/inline.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"
#include "steps/detection.h"

namespace pippin {
namespace {

steps::BoxFormat box_format_named(const std::string& name) {
  const std::vector<std::string>& names = enum_names<steps::BoxFormat>();
  require(contains(names, name), "'{}' is no format of boxes", name);
  return static_cast<steps::BoxFormat>(std::ranges::find(names, name) - names.begin());
}

/// Makes the scores and the boxes what Core ML's suppression takes.
class VisionRewriter : public Rewriter {
 public:
  VisionRewriter(const Applied::Detector& form, int64_t label_count, const Port& image)
      : Rewriter(folder()), form_(form), label_count_(label_count), image_(image) {}

 private:
  Value visit_result(size_t index, Value value) override {
    builder().set_source(nullptr);
    const Value rows = cast(flatten_2d(value, value.rank() - 1), DType::kFloat32);
    if (index == 0)
      return form_.background ? gather(rows, classes_of(form_, label_count_), 1) : rows;
    const Value centred =
        steps::convert_boxes(rows, box_format_named(form_.box_format), steps::BoxFormat::kCxcywh);
    if (!form_.in_pixels) return centred;
    return centred /
           cast(sizes(builder(), pick(image_.type.shape(), {3, 2, 3, 2})), DType::kFloat32);
  }

  const Applied::Detector& form_;
  int64_t label_count_;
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

}  // namespace

Ints classes_of(const Applied::Detector& detector, int64_t label_count) {
  Ints classes = iota(0, label_count);
  if (detector.background) {
    require(std::erase(classes, *detector.background) == 1 && !classes.empty(),
            "{}: label {} cannot be the background", Option{"detector"}, *detector.background);
  }
  return classes;
}

void arrange_for_vision(Model& model, const Applied::Detector& detector, int64_t label_count) {
  const auto image = std::ranges::find_if(model.signature.inputs, &Port::is_image);
  require(image != model.signature.inputs.end(), "{} needs an image input; name it with {}",
          Option{"detector"}, Option{"image"});
  model.graph.results = scores_and_boxes(model, label_count);
  model.graph = VisionRewriter(detector, label_count, *image).run(model.graph);
  model.signature.outputs = {{"raw_confidence", model.graph.results[0].type()},
                             {"raw_coordinates", model.graph.results[1].type()}};
  model.signature.outputs[0].info = {Meaning::kScores, Origin::kGraph};
  model.signature.outputs[1].info = {Meaning::kBoxes, Origin::kSource};
  model.manifest.applied.detector = detector;
}

void require_probabilities(const Model& model) {
  constexpr double kRounding = 1e-3;
  if (stays_within_one(model, 0)) return;
  const Intervals seen = ranges_on_test_picture(model);
  if (seen.empty() || Interval{-kRounding, 1 + kRounding}.holds(seen.front())) return;
  fail(
      "{} needs scores from 0 to 1, but on a test picture they run from {:.3g} to {:.3g}; if they "
      "are logits, add {} or the same with softmax",
      Option{"detector"}, seen.front().lowest, seen.front().highest,
      Option{"post", "sigmoid(inputs=[NAME])"});
}

void suppress_as_vision(Model& model, const Applied::Detector& detector,
                        const std::vector<Port>& outputs) {
  require(outputs.size() == 2, "a detector's pipeline has two outputs");
  Builder b(folder());
  Values inputs;
  for (const Value old : model.graph.parameters())
    inputs.push_back(b.parameter(old.type(), old.data().name));
  const Values raw = inline_graph(b, model.graph, inputs);
  const coreml::Suppression how{b.scalar(detector.iou, DType::kFloat32),
                                b.scalar(detector.score, DType::kFloat32), raw[1].dim(0),
                                /*per_class=*/true, /*keeps_one=*/false};
  const Values kept = coreml::suppress_boxes(with_rank(raw[1], 3), with_rank(raw[0], 3), how);
  const auto rows = [&](Value padded) {
    return b.add(Slice{{0}, {1}}, take(padded, 0, 0), b.ints({0}), cast(kept[3], DType::kInt64));
  };
  const Value scores = rows(kept[1]);
  const Value boxes = rows(kept[0]);
  model.signature.outputs = {{outputs[0].name_in_source(), scores.type()},
                             {outputs[1].name_in_source(), boxes.type()}};
  model.signature.outputs[0].info = {Meaning::kTensor, Origin::kSource};
  model.signature.outputs[1].info = {Meaning::kBoxes, Origin::kSource};
  model.graph = b.finish({scores, boxes});
}

}  // namespace pippin
