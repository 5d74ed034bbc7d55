#include "manifest/token_rules.h"

namespace pippin {
namespace {

using Json = nlohmann::json;

void for_each_rule(const auto& visit) {
  visit("repetition_penalty", &TokenRules::repetition_penalty);
  visit("no_repeat_ngram_size", &TokenRules::no_repeat_ngram_size);
  visit("min_length", &TokenRules::min_length);
  visit("min_new_tokens", &TokenRules::min_new_tokens);
  visit("forced_bos_token_id", &TokenRules::forced_bos_token_id);
  visit("bad_words_ids", &TokenRules::bad_words_ids);
  visit("suppress_tokens", &TokenRules::suppress_tokens);
  visit("begin_suppress_tokens", &TokenRules::begin_suppress_tokens);
}

}  // namespace

Json json_of(const TokenRules& rules) {
  const TokenRules none;
  Json json = Json::object();
  for_each_rule([&](const char* key, auto rule) {
    if (rules.*rule != none.*rule) json[key] = rules.*rule;
  });
  return json;
}

TokenRules token_rules_from(const Json& settings) {
  TokenRules rules;
  for_each_rule([&](const char* key, auto rule) {
    if (!settings.contains(key) || settings.at(key).is_null()) return;
    try {
      settings.at(key).get_to(rules.*rule);
    } catch (const Json::exception& error) {
      fail("{} has a value of the wrong kind: {}", key, error.what());
    }
  });
  require(rules.repetition_penalty > 0, "repetition_penalty is a number above 0, not {}",
          rules.repetition_penalty);
  require(std::ranges::none_of(rules.bad_words_ids, &Ints::empty),
          "each of bad_words_ids has at least one token");
  return rules;
}

}  // namespace pippin
