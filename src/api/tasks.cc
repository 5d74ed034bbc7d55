#include "api/tasks.h"

#include "api/options.h"
#include "api/texts.h"
#include "base/lists.h"
#include "base/words.h"
#include "data/labels.h"
#include "meanings/inference.h"
#include "tasks/parts.h"

namespace pippin {
namespace {

Model read_as_asked(const ModelFile& source, const Request& request) {
  Selection selection = request.selection;
  const steps::Pipeline& steps = request.edits.pipeline;
  // Shapes then speak of the inputs of the steps, or of other functions.
  if (!steps.pre.empty() || !steps.inputs.empty() || source.parts().size() > 1)
    selection = {.outputs = selection.outputs, .entry = selection.entry};
  Model model = load(with_meanings(source, request.edits.roles), selection, FreeSizes::kKeep);
  model.values.clear();
  tidy(model.graph);
  return model;
}

/// It stops reading at the first input, so that other models pay nothing for the question.
bool starts_with_free_picture(const ModelFile& source, const std::string& entry) {
  struct Seen : std::exception {};
  bool is_free = false;
  const auto look = [&](const Port& port) -> InputSetting {
    is_free =
        port.type.is_ranked() && port.type.rank() == 4 && !is_static(sublist(port.type.shape(), 1));
    throw Seen();
  };
  try {
    source.read({.configure = look, .entry = entry});
  } catch (const Seen&) {
    return is_free;
  } catch (const Error&) {
    return false;  // The conversion tells of it.
  }
  return false;
}

void take_declared_size(const ModelFile& source, Request& request) {
  const auto is_given = [&](const char* option) { return request.given.contains(option); };
  if ((format_of_output(request.target.path).features & kImages) == 0 ||
      std::ranges::any_of(std::array{"shape", "dim", "pre", "pipeline", "state"}, is_given) ||
      !starts_with_free_picture(source, request.selection.entry))
    return;
  Model model;
  try {
    model = read_as_asked(source, request);
  } catch (const Error&) {
    return;  // Likewise.
  }
  const Port* picture = tasks::picture_input(model);
  if (picture == nullptr || picture->is_image() || !picture->info.framing ||
      picture->info.framing->size.empty() || picture->type.rank() != 4)
    return;
  const Shape& sides = picture->info.framing->size;
  const Dims& free = picture->type.shape();
  Shape shape = picture_has_channels_last(picture->type).value_or(false) ? chain({1}, sides, {3})
                                                                         : chain({1, 3}, sides);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (free[axis].is_static()) shape[axis] = free[axis].value();
  }
  const Option option{"shape", join(shape, "x"), picture->name};
  set_option(request, option.name, {option.key, option.value});
  request.notices.add("size_declared", "the picture gets the size that the source declares: {}",
                      option);
}

const tasks::Task& chosen_task(const std::string& name, const Declared& declared) {
  if (name != "auto") return tasks::task_named(name);
  require(!declared.task.empty(), "the source does not say what it is for; give one of {}",
          join(tasks::task_names()));
  refuse_unless(contains(tasks::task_names(), declared.task),
                "the source's task is '{}', and the tasks that Pippin builds are {}", declared.task,
                join(tasks::task_names()));
  return tasks::task_named(declared.task);
}

Tensor labels_of(const Declared& declared) {
  if (declared.labels.empty()) return {};
  return in_context("the source's labels", [&] {
    return typed_labels(
        parse_labels(declared.labels, declared.labels[0] == '[' ? ".json" : ".txt"));
  });
}

bool is_overridden(const Option& option, const Request& asked) {
  const auto given = asked.given.find(std::string(option.name));
  if (option.name == "image") return contains(asked.edits.app.images, option.value);
  if (option.name == "post" && asked.given.contains("pipeline")) return true;
  return given != asked.given.end() && (option.key.empty() || given->second.contains(option.key));
}

void follow(const GenerationSettings& generation, Request& request) {
  request.edits.token_rules = generation.rules;
  if (!generation.followed.empty()) {
    request.notices.add("rules_followed", "generation follows the source's {}",
                        join(generation.followed));
  }
  if (!generation.ignored.empty()) {
    request.notices.add("rules_ignored",
                        "generation does not follow the source's {}, so its texts may differ from "
                        "those of transformers",
                        join(generation.ignored));
  }
}

void follow(const tasks::Plan& plan, Request& request) {
  const Request asked = request;
  std::vector<std::string> words;
  for (const Option& option : plan.options) {
    if (is_overridden(option, asked)) continue;
    set_option(request, option.name, {option.key, option.value});
    words.push_back(to_string(option));
  }
  if (plan.labels && !asked.given.contains("labels")) {
    set_option(request, "labels", {"", plan.labels});
    words.push_back(fmt::format("{} with the source's", Option{"labels"}));
  }
  if (plan.labels) request.edits.app.labels = plan.labels;
  for (const auto& [name, path] : plan.files) {
    request.edits.files[name] = MappedFile::open(path);
    request.files_read.push_back(path);
  }
  if (words.empty()) return;
  request.notices.add("task_options", "{} stands for these; give one to change it:\n  {}",
                      Option{"task", request.edits.task}, join(words, "\n  "));
}

void plan_task(const ModelFile& source, Request& request) {
  const Model model = read_as_asked(source, request);
  const Declared beside = declared_beside(source);
  const bool is_conversion = !model.manifest.written_by.empty();
  require(!is_conversion || model.manifest.task.empty(),
          "the model has its task's interface already");
  const Declared declared = is_conversion ? Declared() : with_metadata(beside, model.metadata);
  const tasks::Task& task = chosen_task(request.edits.task, declared);
  request.edits.task = task.name;

  const Tensor labels = request.edits.app.labels ? request.edits.app.labels : labels_of(declared);
  const std::string extension = extension_of(request.target.path);
  const bool has_vision = extension == ".mlpackage" || extension == ".mlmodel";
  const bool holds_files = (format_of_output(request.target.path).features & kState) != 0;
  tasks::Plan plan;
  task.plan({source, model, declared, request.given, labels, has_vision, holds_files}, plan);
  require(plan.questions.empty(), "the source does not say enough. Give\n  {}",
          join(plan.questions, "\n  "));
  const bool needs_app =
      plan.labels || std::ranges::count(plan.options, "image", &Option::name) > 0;
  require(!needs_app || (format_of_output(request.target.path).features & kImages) != 0,
          "images and labels need an output that ends in {}", extensions_with(kImages));
  follow(plan, request);
  follow(plan.generation, request);
}

}  // namespace

Request with_task(const ModelFile& source, Request request) {
  take_declared_size(source, request);
  if (!request.edits.task.empty())
    in_context(to_string(Option{"task", request.edits.task}), [&] { plan_task(source, request); });
  return with_tokens(source, request, {});
}

}  // namespace pippin
