#pragma once

#include "decoders/generation/tokenizer.h"

namespace pippin {

/// The first tokens of so many texts, of kinds that take turns: questions in the chat template,
/// code, prose and other languages.
std::vector<Ints> openings(Tokenizer& tokenizer, int64_t count);

}  // namespace pippin
