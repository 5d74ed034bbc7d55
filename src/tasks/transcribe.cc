// A model of speech takes sound, and carries what turns its tokens into text.
#include "sources/decoder_config.h"
#include "tasks/parts.h"

namespace pippin::tasks {
namespace {

void plan_ctc(const Brief& brief, int64_t blank, Plan& plan) {
  plan_any_sound(brief, plan);
  plan_labels(brief, plan);
  if (!brief.gives_steps()) plan.set({"post", fmt::format("ctc_greedy({})", blank)});
}

void plan_whisper(const Brief& brief, Plan& plan) {
  const DecoderConfig config = DecoderConfig::beside(brief.source);
  refuse_unless(brief.declared.architecture.starts_with("Whisper") && config.context_length &&
                    config.mel_bands && brief.source.own_parts().size() == 2,
                "it takes a folder with Whisper's encoder, its decoders and its config.json, or "
                "one with a CTC model");
  require(!file_beside(brief.source, "generation_config.json").empty(),
          "the folder has no generation_config.json, which names the tokens that start a text");
  plan.set({"state", std::to_string(config.context_length.value_or(0))});
  plan.set({"chunk", "1"});  // Its prompt has a few tokens.
  if (!brief.gives("pipeline"))
    plan.set({"pre", fmt::format("log_mel({})", config.mel_bands.value_or(0))});
  plan_tokenizer(brief, plan);
  plan.generation = GenerationSettings::beside(brief.source);
}

}  // namespace

void plan_transcribe(const Brief& brief, Plan& plan) {
  const std::optional<int64_t> blank = brief.declared.blank;
  blank ? plan_ctc(brief, *blank, plan) : plan_whisper(brief, plan);
}

}  // namespace pippin::tasks
