// Whisper takes sound, gets state, and carries what turns its tokens into text.
#include "sources/decoder_config.h"
#include "tasks/parts.h"

namespace pippin::tasks {

void plan_transcribe(const Brief& brief, Plan& plan) {
  const DecoderConfig config = DecoderConfig::beside(brief.source);
  refuse_unless(brief.declared.architecture.starts_with("Whisper") && config.context_length &&
                    config.mel_bands && brief.source.own_parts().size() == 2,
                "it takes a folder with Whisper's encoder, its decoders and its config.json");
  require(!file_beside(brief.source, "generation_config.json").empty(),
          "the folder has no generation_config.json, which names the tokens that start a text");
  plan.set({"state", std::to_string(config.context_length.value_or(0))});
  plan.set({"chunk", "1"});  // Its prompt has a few tokens.
  if (!brief.gives("pipeline"))
    plan.set({"pre", fmt::format("log_mel({})", config.mel_bands.value_or(0))});
  plan_tokenizer(brief, plan);
}

}  // namespace pippin::tasks
