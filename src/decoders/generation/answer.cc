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

Answer answer_in(Conversation& conversation, Generation settings, Tokenizer& tokenizer,
                 const Listener& hear) {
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

Answer answer_encoded(LoadedModel& model, const Arrays& inputs, Generation settings,
                      Tokenizer& tokenizer, const Listener& hear) {
  Conversation conversation(model, inputs);
  settings.prompt = GenerationConfig::of(model.file()).start;
  return answer_in(conversation, std::move(settings), tokenizer, hear);
}

}  // namespace

Answer answer_prompt(LoadedModel& model, const std::string& prompt, Generation settings,
                     const Listener& hear) {
  require(!encodes_pictures(model.outline()), "the model takes a picture, and no text");
  if (const std::optional<Port> encoded = text_input_of_encoder(model.outline())) {
    Tokenizer tokenizer(model.file());
    const Ints tokens = tokenizer.encode_prompt(prompt);
    const Arrays question{{encoded->name, Tensor::of({1, std::ssize(tokens)}, tokens)}};
    return answer_encoded(model, question, std::move(settings), tokenizer, hear);
  }
  // A model that cannot generate is told so before it is asked for its tokenizer.
  Conversation conversation(model);
  Tokenizer tokenizer(model.file());
  settings.prompt = tokenizer.encode_prompt(prompt);
  return answer_in(conversation, std::move(settings), tokenizer, hear);
}

Answer answer_picture(LoadedModel& model, Array picture, Generation settings,
                      const Listener& hear) {
  if (picture.name.empty()) picture.name = model.outline().functions.front().inputs.front().name;
  Tokenizer tokenizer(model.file());
  return answer_encoded(model, {picture}, std::move(settings), tokenizer, hear);
}

bool encodes_pictures(const Outline& outline) {
  if (outline.manifest.task != "generate" || outline.functions.empty()) return false;
  const std::vector<Port>& inputs = outline.functions.front().inputs;
  return !inputs.empty() && inputs.front().means(Meaning::kImage);
}

}  // namespace pippin
