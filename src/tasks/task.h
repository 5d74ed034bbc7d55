// A task is the interface that an app wants for one kind of model, made of ordinary options.
#pragma once

#include "base/option.h"
#include "declarations/declared.h"
#include "sources/decoder_config.h"

namespace pippin::tasks {

/// What a task is planned from.
struct Brief {
  const ModelFile& source;
  /// The first function, with its meanings and at the shapes that the user gave.
  const Model& model;
  const Declared& declared;
  /// The options that the user gave, each with its keys and their texts.
  const std::map<std::string, std::map<std::string, std::string>>& given;
  /// The user's labels, or else the source's.
  Tensor labels;
  /// Whether the output's format has Vision's pipeline for detectors.
  bool has_vision;
  bool holds_files;  ///< Whether files can travel inside the output.

  bool gives(const std::string& option) const { return given.contains(option); }
  bool gives_steps() const { return gives("post") || gives("pipeline"); }
};

/// The options that make up a task. One that the user gave too is left as the user gave it.
struct Plan {
  std::vector<Option> options = {};
  Tensor labels = {};  ///< Those that go into the model.
  /// By its path inside the output, each file that travels with the model.
  std::map<std::string, std::string> files = {};
  GenerationSettings generation = {};
  /// What the source does not say, each with the option that would.
  std::vector<std::string> questions = {};

  void set(Option option) { options.push_back(std::move(option)); }
  void ask(std::string_view what, const Option& example) {
    questions.push_back(fmt::format("{}, as in {}", what, example));
  }
};

struct Task {
  std::string_view name;
  void (*plan)(const Brief& brief, Plan& plan);
};

/// Fails, listing the tasks that there are, if none has the name.
const Task& task_named(std::string_view name);
std::vector<std::string_view> task_names();

void plan_classify(const Brief& brief, Plan& plan);
void plan_detect(const Brief& brief, Plan& plan);
void plan_segment(const Brief& brief, Plan& plan);
void plan_pose(const Brief& brief, Plan& plan);
void plan_depth(const Brief& brief, Plan& plan);
void plan_embed(const Brief& brief, Plan& plan);
void plan_generate(const Brief& brief, Plan& plan);
void plan_transcribe(const Brief& brief, Plan& plan);

}  // namespace pippin::tasks
