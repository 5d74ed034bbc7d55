// The rules for choosing tokens as JSON. A manifest has them as transformers' settings do.
#pragma once

#include <nlohmann/json.hpp>

#include "ir/manifest.h"

namespace pippin {

/// An object with the rules that have an effect.
nlohmann::json json_of(const TokenRules& rules);
/// Other keys, and nulls, are passed over. Fails on a value that no rule can have.
TokenRules token_rules_from(const nlohmann::json& settings);

}  // namespace pippin
