#include "cli/text_run.h"

#include <nlohmann/json.hpp>

#include "api/given.h"
#include "base/interrupt.h"
#include "base/option.h"
#include "base/words.h"
#include "cli/terminal.h"
#include "data/sample_files.h"
#include "data/sounds.h"
#include "decoders/generation/answer.h"
#include "decoders/generation/transcription.h"

namespace pippin::cli {
namespace {

bool is_recording(const Arrays& sample) {
  return sample.size() == 1 && sample.front().sample_rate > 0;
}

bool is_picture(const Arrays& sample) { return sample.size() == 1 && sample.front().is_picture; }

/// A model's text may hold tabs, but nothing that steers a terminal.
void print_text(const std::string& piece) {
  std::vector<std::string> parts = split_text(piece, "\t");
  for (std::string& part : parts) part = printable(part);
  answer(join(parts, "\t"));
}

}  // namespace

void TextRun::add_flags(Flags& flags) {
  const auto real = [](const char* name, std::optional<double>& value) {
    return [name, &value](const std::string& text) {
      value = in_context(to_string(Option{name}), [&] { return Given{"", text}.number(); });
    };
  };
  Sampling& sampling = settings_.sampling;
  flags.each(
      "--prompt", "TEXT", [this](const std::string& text) { prompts_.push_back(text); },
      "Print a language model's answer to this");
  flags.whole("--max-tokens", "N", settings_.max_tokens, "The most tokens of an answer");
  flags.each("--temperature", "T", real("temperature", sampling.temperature),
             "Draw each token, with the logits divided by this");
  flags.whole("--top-k", "K", sampling.top_k, "Draw from so many of the likeliest tokens");
  flags.each("--top-p", "P", real("top-p", sampling.top_p),
             "Draw from the fewest tokens that have this probability");
  flags.whole("--seed", "N", sampling.seed, "Makes the draws repeatable");
}

bool TextRun::suits(const ModelFile& model, const Request& request) const {
  const std::vector<Arrays>& samples = request.samples();
  require(prompts_.empty() || samples.empty(), "{} takes no other inputs", Option{"prompt"});
  const auto all_are = [&](auto kind) {
    return !samples.empty() && std::ranges::all_of(samples, kind);
  };
  const bool is_whole = request.selection.entry.empty();
  if (all_are(is_picture) && is_whole && encodes_pictures(model.outline())) return true;
  if (all_are(is_text_sample) && model.outline().manifest.task == "generate") return true;
  if (!prompts_.empty()) return true;
  const auto& [temperature, top_k, top_p, seed] = settings_.sampling;
  require(!settings_.max_tokens && !temperature && !top_k && !top_p && !seed,
          "the options of generation need {}", Option{"prompt"});
  if (!all_are(is_recording)) return false;
  const Manifest& manifest = model.outline().manifest;
  return is_whole && manifest.task == "transcribe" && manifest.decoding;
}

void TextRun::run(const ModelFile& model, const Request& request,
                  const std::vector<std::string>& files, bool wants_json) const {
  // No progress is shown, since it would break into the text.
  const auto only_stop = [](std::string_view /*stage*/, double /*done*/) { check_for_interrupt(); };
  LoadedModel loaded(
      model,
      {.name = request.check.engine, .entry = request.selection.entry, .hooks = {only_stop}});
  const auto hear = [&](const std::string& piece) {
    if (!wants_json) print_text(piece);
  };
  std::vector<Arrays> samples = request.samples();
  for (const std::string& prompt : prompts_) samples.push_back(text_sample(prompt));

  Notices notices = request.notices;
  nlohmann::ordered_json results;
  std::optional<Transcriber> transcriber;
  for (size_t i = 0; i < samples.size(); ++i) {
    nlohmann::ordered_json result{{"file", nullptr}};
    if (prompts_.empty()) result["file"] = files.at(i);
    if (prompts_.empty() && samples.size() > 1)
      hear(fmt::format("{}{}\n", i > 0 ? "\n" : "", files.at(i)));
    if (!is_recording(samples[i])) {
      const Answer made = is_picture(samples[i])
                              ? answer_picture(loaded, samples[i].front(), settings_, hear)
                              : answer_prompt(loaded, text_in_sample(samples[i]), settings_, hear);
      result.update(
          {{"text", made.text}, {"tokens", made.tokens}, {"ending", enum_name(made.ending)}});
      if (made.ending == Ending::kCapacity)
        notices.add("capacity_reached",
                    "the state is full, so the answer ends here; {} sets its size",
                    Option{"state"});
    } else {
      if (!transcriber) transcriber.emplace(loaded);
      const Tensor sound = sound_as(samples[i].front(), 1, transcriber->sound().info.sample_rate);
      result["text"] = transcriber->transcribe(sound.to_vector<float>(), notices, hear);
    }
    hear("\n");
    results["results"].push_back(result);
  }
  model.files().require_unchanged();
  for (const Notice& notice : notices) tell("note: " + notice.text + "\n");
  if (wants_json)
    answer(results.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

}  // namespace pippin::cli
