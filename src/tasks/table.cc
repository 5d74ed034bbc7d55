#include <array>

#include "tasks/task.h"

namespace pippin::tasks {
namespace {

constexpr auto kTasks = std::to_array<Task>({
    {"classify", plan_classify},
    {"detect", plan_detect},
    {"segment", plan_segment},
    {"pose", plan_pose},
    {"depth", plan_depth},
    {"embed", plan_embed},
    {"generate", plan_generate},
    {"transcribe", plan_transcribe},
});

}  // namespace

std::vector<std::string_view> task_names() {
  std::vector<std::string_view> names;
  names.reserve(kTasks.size());
  for (const Task& task : kTasks) names.push_back(task.name);
  return names;
}

const Task& task_named(std::string_view name) {
  const auto* found = std::ranges::find(kTasks, name, &Task::name);
  require(found != kTasks.end(), "a task is auto or one of {}, not '{}'", join(task_names()), name);
  return *found;
}

}  // namespace pippin::tasks
