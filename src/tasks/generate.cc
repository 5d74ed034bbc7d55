// A language model gets state, and carries what turns text into its tokens.
#include "decoders/caches.h"
#include "sources/decoder_config.h"
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

/// Each token reads the whole state, so a larger one is for the user to ask for.
constexpr int64_t kUsualCapacity = 1024;

}  // namespace

void plan_generate(const Brief& brief, Plan& plan) {
  refuse_unless(
      !find_caches(brief.model.graph).empty(),
      "it takes a decoder with caches and without an encoder; for an encoder-decoder give "
      "{}, say",
      Option{"state", "512"});
  const std::optional<int64_t> most = DecoderConfig::beside(brief.source).context_length;
  plan.set({"state", std::to_string(std::min(most.value_or(kUsualCapacity), kUsualCapacity))});
  plan_tokenizer(brief, plan);
}

}  // namespace pippin::tasks
