// A pose model gives keypoints for each object, or else a heat map for each keypoint.
#include "tasks/objects.h"
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

bool are_heat_maps(const Port& port) {
  return port.type.is_ranked() && port.type.rank() == 4 && port.type.shape()[2] != 1 &&
         port.type.shape()[1] != 1;
}

}  // namespace

void plan_pose(const Brief& brief, Plan& plan) {
  plan_picture(brief, plan);
  if (is_yolo(brief.declared)) {
    plan_labels(brief, plan);
    return plan_yolo(brief, plan, Detail::kKeypoints);
  }
  if (brief.gives_steps()) return;
  const std::vector<Port>& outputs = brief.model.signature.outputs;
  if (!outputs.empty() && are_heat_maps(outputs.front())) return plan.set({"preview", "pose"});
  plan.ask(fmt::format("the order and the units of the points in {}", listed_outputs(brief.model)),
           {"post", "scale_points(normalized=true,order=yx)"});
}

}  // namespace pippin::tasks
