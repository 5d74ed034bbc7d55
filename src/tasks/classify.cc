// A classifier gives the probability of each label.
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

/// One long axis, beside a batch.
bool is_row_of_scores(const Type& type) {
  const auto is_long = [](const Dim& size) { return size != 1; };
  return is_number(type.dtype()) && type.rank() >= 1 &&
         std::count_if(type.shape().begin() + 1, type.shape().end(), is_long) <= 1;
}

}  // namespace

void plan_classify(const Brief& brief, Plan& plan) {
  plan_any_picture(brief, plan);
  plan_any_sound(brief, plan);
  plan_any_tokenizer(brief, plan);
  if (brief.model.signature.labels) return;
  plan_labels(brief, plan);
  if (brief.gives_steps()) return;
  const Port* scores = plan_output(brief, plan, "a classifier's scores", is_row_of_scores);
  if (scores == nullptr || holds_probabilities(brief.model, *scores)) return;
  refuse_unless(
      is_float(scores->type.dtype()),
      "'{}' holds integers, which are no probabilities; make a classifier of them with {} "
      "alone",
      scores->name, Option{"labels"});
  int64_t axis = scores->type.rank() - 1;
  while (axis > 0 && scores->type.shape()[axis] == 1) --axis;
  const bool is_single = axis == 0 && scores->type.rank() > 1;
  if (brief.declared.is_multi_label || is_single) return plan.set({"post", "sigmoid"});
  plan.set(
      {"post", axis + 1 == scores->type.rank() ? "softmax" : fmt::format("softmax({})", axis)});
}

}  // namespace pippin::tasks
