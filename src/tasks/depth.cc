// A depth model gives one number for each pixel, in its own units.
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

bool is_map_of_depths(const Type& type) {
  if (!is_float(type.dtype())) return false;
  return type.rank() == 3 || (type.rank() == 4 && (type.shape()[1] == 1 || type.shape()[3] == 1));
}

}  // namespace

void plan_depth(const Brief& brief, Plan& plan) {
  plan_picture(brief, plan);
  plan.set({"preview", "depth"});
  if (brief.gives_steps()) return;
  const Port* map = plan_output(brief, plan, "a map of depths", is_map_of_depths);
  if (map == nullptr) return;
  plan.set({"role", "depth", map->name});
  if (map->type.rank() == 4)
    plan.set({"post", fmt::format("squeeze([{}])", map->type.shape()[1] == 1 ? 1 : 3)});
}

}  // namespace pippin::tasks
