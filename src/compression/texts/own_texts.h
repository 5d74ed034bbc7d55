// A language model writes the samples on which it is calibrated and verified.
#pragma once

#include "base/progress.h"
#include "compression/settings.h"
#include "sources/selection.h"

namespace pippin {

/// Seeded texts of `length` tokens, sampled from the source. They start from varied openings if it
/// has a tokenizer, and else from random tokens, of which `notices` tells. There are none if the
/// source is no decoder that takes only tokens.
OwnTexts write_own_texts(const ModelFile& source, const Selection& selection, int64_t length,
                         const Progress& progress, Notices& notices);

/// A few such texts, one after the other.
Ints write_long_text(const ModelFile& source, const Selection& selection, const Progress& progress);

}  // namespace pippin
