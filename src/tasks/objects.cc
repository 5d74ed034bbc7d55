#include "tasks/objects.h"

#include "base/lists.h"
#include "data/distinct_labels.h"
#include "ops/elementwise.h"
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

using Steps = std::vector<std::string>;

constexpr int64_t kBoxWidth = 4;

std::vector<const Port*> outputs_of_rank(const Model& model, int64_t rank) {
  std::vector<const Port*> found;
  for (const Port& port : model.signature.outputs) {
    if (port.type.is_ranked() && port.type.rank() == rank) found.push_back(&port);
  }
  return found;
}

void require_layout(bool holds, const Brief& brief, std::string_view expected) {
  refuse_unless(holds, "expected {}, but the outputs are {}; {} can arrange them", expected,
                listed_outputs(brief.model), Option{"post"});
}

bool has_width(const Port& port, const Dim& width) { return port.type.shape().back() == width; }

void set_steps(const Steps& steps, Plan& plan) { plan.set({"post", join(steps, ",")}); }

std::string suppression(const Declared& declared, std::string_view more) {
  return fmt::format("nms(iou={:g},score={:g},{})", declared.iou, declared.score, more);
}

std::string vision_form(const Declared& declared, std::string_view units) {
  return fmt::format("cxcywh,{},iou={:g},score={:g}", units, declared.iou, declared.score);
}

/// Vision's pipeline measures boxes on the image, which steps before the model would reframe.
bool suits_vision(const Brief& brief) { return brief.has_vision && !brief.gives("pre"); }

Steps keypoint_steps(const Declared& declared) {
  return {fmt::format("split_keypoints({},inputs=[details])", declared.keypoint_shape[1]),
          "scale_points"};
}

/// From the rows of a head that has chosen its objects.
Steps finished_rows(const Brief& brief, const Port& head, int64_t details) {
  require_layout(has_width(head, kBoxWidth + 2 + details), brief,
                 fmt::format("rows of {} numbers", kBoxWidth + 2 + details));
  const std::string size = details > 0 ? fmt::format(",{}", details) : "";
  return {fmt::format("split(sizes=[4,1,1{}],inputs=[{}],outputs=[boxes,scores,classes{}])", size,
                      quoted(head.name), details > 0 ? ",details" : ""),
          "squeeze([2],inputs=[scores])", fmt::format("threshold({:g})", brief.declared.score),
          "squeeze([2],inputs=[classes])", "cast(i32)"};
}

Steps suppressed_columns(const Brief& brief, const Port& head, int64_t details) {
  const std::string size = details > 0 ? fmt::format(",{}", details) : "";
  const char* names = details > 0 ? "boxes,scores,details" : "boxes,scores";
  return {
      fmt::format("transpose([0,2,1],inputs=[{}])", quoted(head.name)),
      fmt::format("split(sizes=[4,{}{}],outputs=[{}])", brief.labels.size(), size, names),
      "convert_boxes(cxcywh)",
      suppression(brief.declared, fmt::format("max_boxes=100,best_class=true,inputs=[{}]", names))};
}

/// Whether a cast made the values, which TFLite's post-processing does only with its classes.
bool are_classes(Value x) {
  while (x.producer() != nullptr && x.produced_by<Cast>() == nullptr) {
    const bool chooses = x.produced_by<Select>() != nullptr;
    if (!chooses && !x.producer()->op.has(kKeepsOrder)) return false;
    x = x.operand(chooses ? 1 : 0);
  }
  return x.producer() != nullptr && is_integer(x.operand(0).dtype());
}

}  // namespace

void plan_yolo(const Brief& brief, Plan& plan, Detail detail) {
  const Declared& declared = brief.declared;
  const std::vector<const Port*> heads = outputs_of_rank(brief.model, 3);
  const std::vector<const Port*> maps = outputs_of_rank(brief.model, 4);
  require_layout(heads.size() == 1 && maps.size() == (detail == Detail::kMask ? 1 : 0), brief,
                 detail == Detail::kMask ? "one head and its prototypes" : "one head");
  require_layout(detail != Detail::kKeypoints || !declared.keypoint_shape.empty(), brief,
                 "a head with keypoints");
  if (!brief.labels) return;
  int64_t details = detail == Detail::kMask ? maps.front()->type.shape()[1].lowest() : 0;
  if (detail == Detail::kKeypoints) details = element_count(declared.keypoint_shape);

  const Port& head = *heads.front();
  const bool is_finished = declared.head == Head::kYoloFinished;
  require_layout(
      is_finished || may_equal(head.type.shape()[1], kBoxWidth + brief.labels.size() + details),
      brief,
      fmt::format("columns of a box, {} scores and {} more numbers", brief.labels.size(), details));
  if (detail == Detail::kNone && !is_finished && suits_vision(brief)) {
    plan.set({"post", "transpose([0,2,1]),split_boxes"});
    plan.set({"detector", vision_form(declared, "pixels")});
    return;
  }
  Steps steps =
      is_finished ? finished_rows(brief, head, details) : suppressed_columns(brief, head, details);
  if (detail == Detail::kKeypoints) steps = chain(steps, keypoint_steps(declared));
  if (detail == Detail::kMask) {
    refuse_unless(!brief.gives("pre"), "masks cannot be taken back through {}; {} fits a picture",
                  Option{"pre"}, Option{"fit"});
    steps.push_back(
        fmt::format("instance_masks(inputs=[details,{},boxes])", quoted(maps.front()->name)));
  }
  set_steps(chain(steps, {"scale_boxes(inputs=[boxes])"}), plan);
}

void plan_detr(const Brief& brief, Plan& plan) {
  const std::vector<const Port*> rows = outputs_of_rank(brief.model, 3);
  require_layout(rows.size() >= 2 && has_width(*rows[1], kBoxWidth) &&
                     rows[0]->type.shape().back().is_static(),
                 brief, "logits and then boxes");
  const int64_t classes = rows[0]->type.shape().back().value();
  const bool has_no_object = brief.declared.head == Head::kDetr;
  if (has_no_object && brief.labels && brief.labels.size() + 1 == classes)
    plan.labels = labels_from(chain(label_texts(brief.labels), {"no object"}));

  const std::string boxes = quoted(rows[1]->name);
  const std::string scores =
      fmt::format("{}(inputs=[{}])", has_no_object ? "softmax" : "sigmoid", quoted(rows[0]->name));
  const std::string background = has_no_object ? fmt::format(",background={}", classes - 1) : "";
  plan.set({"output", rows[1]->name});
  plan.set({"output", rows[0]->name});
  if (suits_vision(brief)) {
    plan.set({"post", scores});
    plan.set({"detector", vision_form(brief.declared, "normalized") + background});
    return;
  }
  set_steps({scores, fmt::format("convert_boxes(cxcywh,inputs=[{}])", boxes),
             suppression(brief.declared, "inputs=[boxes,probabilities]" + background),
             "scale_boxes(normalized=true)"},
            plan);
}

void plan_blaze_face(const Brief& brief, Plan& plan) {
  const Declared& declared = brief.declared;
  const int64_t details = element_count(declared.keypoint_shape);
  const std::vector<const Port*> rows = outputs_of_rank(brief.model, 3);
  require_layout(
      rows.size() == 2 && has_width(*rows[0], kBoxWidth + details) && has_width(*rows[1], 1), brief,
      "offsets and then logits");
  const Steps steps{
      fmt::format("sigmoid(inputs=[{}])", quoted(rows[1]->name)),
      fmt::format("anchors([{}],[{}],inputs=[{}])", join(declared.anchors.strides, ","),
                  join(declared.anchors.per_cell, ","), quoted(rows[0]->name)),
      fmt::format("split(sizes=[4,{}],outputs=[boxes,details])", details),
      "convert_boxes(cxcywh)",
      suppression(declared, "max_boxes=20,blend=true,inputs=[boxes,probabilities,details]"),
      "scale_boxes"};
  set_steps(chain(steps, keypoint_steps(declared)), plan);
}

void plan_finished_ssd(const Brief& brief, Plan& plan) {
  const Model& model = brief.model;
  const std::vector<const Port*> boxes = outputs_of_rank(model, 3);
  const std::vector<const Port*> counts = outputs_of_rank(model, 1);
  std::vector<const Port*> lists = outputs_of_rank(model, 2);
  const auto holds_classes = [&](const Port* port) {
    return are_classes(model.graph.results[port - model.signature.outputs.data()]);
  };
  require_layout(boxes.size() == 1 && counts.size() == 1 && lists.size() == 2 &&
                     std::ranges::count_if(lists, holds_classes) == 1,
                 brief, "boxes, classes, scores and their count");
  std::stable_partition(lists.begin(), lists.end(), holds_classes);
  plan.set({"output", boxes[0]->name});
  plan.set({"output", lists[1]->name});
  plan.set({"output", lists[0]->name});
  set_steps({"convert_boxes(yxyx)", "scale_boxes(normalized=true)",
             fmt::format("threshold({:g},inputs=[{}],outputs=[scores])", brief.declared.score,
                         quoted(lists[1]->name)),
             fmt::format("cast(i32,inputs=[{}],outputs=[classes])", quoted(lists[0]->name))},
            plan);
}

}  // namespace pippin::tasks
