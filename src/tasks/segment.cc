// A segmenter gives the class of each pixel, or else a mask for each object.
#include "base/lists.h"
#include "data/distinct_labels.h"
#include "tasks/objects.h"
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

bool is_map_of_classes(const Type& type) {
  return type.rank() == 4 || (type.rank() == 3 && is_number(type.dtype()));
}

/// With the batch and the classes of a map of scores gone, it is the int32 [height, width] that
/// Xcode previews.
std::string best_class(int64_t axis) {
  return fmt::format("argmax({}),squeeze([0]),cast(i32,outputs=[classes])", axis);
}

void plan_one_class(const Brief& brief, const Port& map, int64_t axis, Plan& plan) {
  refuse_unless(is_float(map.type.dtype()), "'{}' holds integers, and no probabilities", map.name);
  if (brief.labels.size() == 1)
    plan.labels = labels_from(chain({"background"}, label_texts(brief.labels)));
  const char* first = holds_probabilities(brief.model, map) ? "identity" : "sigmoid";
  plan.set({"post", fmt::format("{}(outputs=[mask]),add_background({}),{},identity(inputs=[mask])",
                                first, axis, best_class(axis))});
}

}  // namespace

void plan_segment(const Brief& brief, Plan& plan) {
  plan_picture(brief, plan);
  plan_labels(brief, plan);
  if (is_yolo(brief.declared)) return plan_yolo(brief, plan, Detail::kMask);
  plan.set({"preview", "segmentation"});
  if (brief.gives_steps()) return;
  const Port* map = plan_output(brief, plan, "a map of classes", is_map_of_classes);
  if (map == nullptr || !plan.questions.empty()) return;
  if (map->type.rank() == 3) {
    refuse_unless(is_integer(map->type.dtype()), "'{}' has no axis of classes", map->name);
    return plan.set({"post", "squeeze([0]),cast(i32,outputs=[classes])"});
  }
  const int64_t axis = has_channels_last(*picture_input(brief.model)) ? 3 : 1;
  const Dim& classes = map->type.shape()[axis];
  if (classes == 1) return plan_one_class(brief, *map, axis, plan);
  require(may_equal(classes, brief.labels.size()), "there are {} labels, but '{}' has {} classes",
          brief.labels.size(), map->name, classes);
  plan.set({"post", best_class(axis)});
}

}  // namespace pippin::tasks
