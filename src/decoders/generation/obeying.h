// Applies a model's rules for choosing tokens to its logits. swift/TokenRules.swift does the same.
#pragma once

#include "ir/manifest.h"

namespace pippin {

struct TextSoFar {
  const Ints& tokens;  ///< The prompt, and what has been made since.
  int64_t prompt_length;
  const Ints& stop_tokens;
};

/// The logits of the next token, with minus infinity for each that may not come.
std::vector<float> obeying(const TokenRules& rules, const TextSoFar& text,
                           std::vector<float> logits);

}  // namespace pippin
