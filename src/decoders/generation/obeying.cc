#include "decoders/generation/obeying.h"

#include <cmath>
#include <set>

#include "base/lists.h"

namespace pippin {
namespace {

using Phrase = std::span<const int64_t>;

/// Whether the text lacks only the phrase's last token to end in it.
bool is_about_to_say(Phrase text, Phrase phrase) {
  const Phrase start = phrase.first(phrase.size() - 1);
  return text.size() >= start.size() && std::ranges::equal(text.last(start.size()), start);
}

bool forces_start(const TokenRules& rules, int64_t length) {
  return rules.forced_bos_token_id >= 0 && length == 1;
}

Ints banned_tokens(const TokenRules& rules, const TextSoFar& text) {
  const Phrase tokens = text.tokens;
  const int64_t length = std::ssize(tokens);
  const int64_t made = length - text.prompt_length;
  Ints banned = rules.suppress_tokens;
  if (made == (forces_start(rules, text.prompt_length) ? 1 : 0))
    banned = chain(banned, rules.begin_suppress_tokens);
  if (rules.min_new_tokens > 0 ? made < rules.min_new_tokens : length < rules.min_length)
    banned = chain(banned, text.stop_tokens);
  for (const Ints& word : rules.bad_words_ids) {
    const bool is_stop = word.size() == 1 && contains(text.stop_tokens, word.front());
    if (!is_stop && is_about_to_say(tokens, word)) banned.push_back(word.back());
  }
  const int64_t size = rules.no_repeat_ngram_size;
  for (int64_t first = 0; size > 0 && first <= length - size; ++first) {
    const Phrase ngram = tokens.subspan(first, size);
    if (is_about_to_say(tokens, ngram)) banned.push_back(ngram.back());
  }
  return banned;
}

}  // namespace

std::vector<float> obeying(const TokenRules& rules, const TextSoFar& text,
                           std::vector<float> logits) {
  const auto is_known = [&](int64_t token) { return 0 <= token && token < std::ssize(logits); };
  if (forces_start(rules, std::ssize(text.tokens))) {
    require(is_known(rules.forced_bos_token_id), "the model has no token {} to start with",
            rules.forced_bos_token_id);
    std::ranges::fill(logits, -INFINITY);
    logits[rules.forced_bos_token_id] = 0;
    return logits;
  }
  const auto penalty = static_cast<float>(rules.repetition_penalty);
  for (const int64_t token : std::set(text.tokens.begin(), text.tokens.end())) {
    if (!is_known(token)) continue;
    float& logit = logits[token];
    logit = logit < 0 ? logit * penalty : logit / penalty;
  }
  for (const int64_t token : banned_tokens(rules, text)) {
    if (is_known(token)) logits[token] = -INFINITY;
  }
  return logits;
}

}  // namespace pippin
