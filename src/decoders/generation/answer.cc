#include "decoders/generation/answer.h"

#include "decoders/generation/tokenizer.h"

namespace pippin {

Answer answer_prompt(LoadedModel& model, const std::string& prompt, Generation settings,
                     const std::function<void(const std::string&)>& hear) {
  Conversation conversation(model);
  Tokenizer tokenizer(model.file());
  settings.prompt = tokenizer.encode_prompt(prompt);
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
