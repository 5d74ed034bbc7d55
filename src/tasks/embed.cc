// An embedding model gives one vector for a text, a picture or a recording.
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

bool is_vector(const Type& type) { return is_float(type.dtype()) && type.rank() == 2; }
bool is_by_position(const Type& type) { return is_float(type.dtype()) && type.rank() == 3; }

bool has_output(const Model& model, bool (*suits)(const Type&)) {
  return std::ranges::any_of(model.signature.outputs, [&](const Port& port) {
    return port.type.is_ranked() && suits(port.type);
  });
}

}  // namespace

void plan_embed(const Brief& brief, Plan& plan) {
  plan_any_picture(brief, plan);
  plan_any_sound(brief, plan);
  plan_any_tokenizer(brief, plan);
  if (brief.gives_steps()) return;
  const Declared& declared = brief.declared;
  const bool can_pool = has_output(brief.model, is_by_position);
  refuse_unless(declared.stage_outside_model.empty() || !can_pool,
                "the source's embedding needs {}, for which there is no step; export the whole, "
                "and choose its output with {}",
                declared.stage_outside_model, Option{"output"});
  // Beside a text's positions, a vector is most often BERT's pooler, which is no embedding.
  const bool trusts_vector = !can_pool || picture_input(brief.model) != nullptr ||
                             declared.architecture.ends_with("WithProjection");
  const bool is_ready = trusts_vector && has_output(brief.model, is_vector);
  if (is_ready) {
    const Port* vector = plan_output(brief, plan, "an embedding", is_vector);
    if (vector != nullptr) plan.set({"role", "embedding", vector->name});
    return;
  }
  plan_output(brief, plan, "the features of positions", is_by_position);
  if (declared.pooling.empty())
    return plan.ask("the pooling (mean_pool, first_token or last_token)",
                    {"post", "mean_pool,l2_normalize"});
  plan.set({"post", join(declared.pooling, ",")});
}

}  // namespace pippin::tasks
