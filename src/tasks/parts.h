// What several tasks have in common.
#pragma once

#include "tasks/task.h"

namespace pippin::tasks {

/// The only input that is a picture, or null.
const Port* picture_input(const Model& model);

bool has_channels_last(const Port& picture);

/// Makes that input an image. `plan_picture` also refuses a model that has none.
void plan_any_picture(const Brief& brief, Plan& plan);
void plan_picture(const Brief& brief, Plan& plan);

/// The picture input's height and width. Empty if they are free.
Ints picture_sides(const Model& model);

/// The step that the source declares for a recording, if there is one.
void plan_any_sound(const Brief& brief, Plan& plan);

void plan_labels(const Brief& brief, Plan& plan);
Tensor labels_from(const std::vector<std::string>& names);

/// The tokenizer, the chat template and the settings of generation travel with the model.
void plan_tokenizer(const Brief& brief, Plan& plan);
/// The same, if the model takes text, has a tokenizer, and goes into a format that holds files.
void plan_any_tokenizer(const Brief& brief, Plan& plan);

/// The only output that passes the test, which becomes the model's only one. Otherwise it asks, and
/// gives null.
const Port* plan_output(const Brief& brief, Plan& plan, std::string_view what,
                        bool (*suits)(const Type& type));

/// Whether a softmax or a sigmoid has made the output, as its range shows.
bool holds_probabilities(const Model& model, const Port& output);

/// A name as a step's argument.
std::string quoted(const std::string& name);

/// Such as "'boxes' (f32[1,100,4])", for each output.
std::string listed_outputs(const Model& model);

}  // namespace pippin::tasks
