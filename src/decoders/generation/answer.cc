#include "decoders/generation/answer.h"

#include "decoders/caches.h"
#include "decoders/generation/generation_config.h"
#include "decoders/generation/tokenizer.h"
#include "decoders/padded_text.h"

namespace pippin {
namespace {

/// Set if a decoder of tokens has an encoder that takes tokens too.
std::optional<Port> text_input_of_encoder(const Outline& outline) {
  std::optional<Port> found;
  bool decodes_tokens = false;
  for (const Function& function : outline.functions) {
    const Port* tokens = text_input(function.inputs);
    if (tokens == nullptr) continue;
    const bool is_decoder = past_length_input(function.inputs) != nullptr;
    decodes_tokens = decodes_tokens || is_decoder;
    if (!is_decoder) found = *tokens;
  }
  return decodes_tokens ? found : std::nullopt;
}

}  // namespace

Answer answer_prompt(LoadedModel& model, const std::string& prompt, Generation settings,
                     const std::function<void(const std::string&)>& hear) {
  const std::optional<Port> encoded = text_input_of_encoder(model.outline());
  // A model that cannot generate is told so before it is asked for its tokenizer.
  std::optional<Conversation> started;
  if (!encoded) started.emplace(model);
  Tokenizer tokenizer(model.file());
  settings.prompt = tokenizer.encode_prompt(prompt);
  if (encoded) {
    const Tensor question = Tensor::of({1, std::ssize(settings.prompt)}, settings.prompt);
    started.emplace(model, Arrays{{encoded->name, question}});
    settings.prompt = GenerationConfig::of(model.file()).start;
  }
  Conversation& conversation = started.value();
  conversation.start(std::move(settings));
  Answer answer{};
  Ints said;
  const auto tell_news = [&](bool is_whole) {
    const std::string text = tokenizer.decode(said, is_whole);
    if (text.size() <= answer.text.size()) return;
    hear(text.substr(answer.text.size()));
    answer.text = text;
  };
  while (const std::optional<int64_t> token = conversation.next()) {
    answer.tokens.push_back(*token);
    if (conversation.ending() == Ending::kStopToken) break;
    said.push_back(*token);
    tell_news(/*is_whole=*/false);
  }
  tell_news(/*is_whole=*/true);
  answer.ending = conversation.ending();
  return answer;
}

}  // namespace pippin
