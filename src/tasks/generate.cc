// A language model gets state, and carries what turns text into its tokens.
#include <array>
#include <set>

#include "decoders/caches.h"
#include "decoders/padded_text.h"
#include "sources/decoder_config.h"
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

/// Each token reads the whole state, so a larger one is for the user to ask for.
constexpr int64_t kUsualCapacity = 1024;
/// An encoder's decoder writes a translation or a caption, which is shorter than a chat.
constexpr int64_t kUsualAnswer = 256;
constexpr std::array<int64_t, 2> kUsualQuestions{64, 512};

void plan_question(const Brief& brief, const Port& tokens, int64_t most, Plan& plan) {
  const Dim& length = tokens.type.shape()[1];
  if (length.is_static() || brief.gives("shape")) return;
  std::set<int64_t> lengths;
  for (const int64_t usual : kUsualQuestions) lengths.insert(std::min(most, usual));
  plan.set({"dim", join(lengths, ","), to_string(length)});
}

void plan_answer(const Brief& brief, int64_t most, Plan& plan) {
  require(!file_beside(brief.source, "generation_config.json").empty(),
          "the folder has no generation_config.json, which names the token that starts a text");
  plan.set({"state", std::to_string(std::min(most, kUsualAnswer))});
  plan.set({"chunk", "1"});  // Its prompt is a token or two.
}

}  // namespace

void plan_generate(const Brief& brief, Plan& plan) {
  const int64_t most = DecoderConfig::beside(brief.source).context_length.value_or(kUsualCapacity);
  const Port* tokens = text_input(brief.model.signature.inputs);
  const bool is_encoder =
      keeps_state(brief.model.signature) && brief.source.own_parts().size() == 2;
  if (is_encoder && tokens != nullptr) {
    plan_answer(brief, most, plan);
    plan_question(brief, *tokens, most, plan);
  } else if (is_encoder && picture_input(brief.model) != nullptr) {
    plan_answer(brief, most, plan);
    plan_any_picture(brief, plan);
  } else {
    refuse_unless(!find_caches(brief.model.graph).empty(),
                  "it takes a decoder with caches, alone or in a folder with an encoder of text or "
                  "pictures");
    plan.set({"state", std::to_string(std::min(most, kUsualCapacity))});
  }
  plan_tokenizer(brief, plan);
  plan.generation = GenerationSettings::beside(brief.source);
}

}  // namespace pippin::tasks
