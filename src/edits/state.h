// Turns a language model's key-value cache into state that Core ML keeps between calls.
#pragma once

#include "sources/selection.h"

namespace pippin {

/// The model, with each input that an output extends along a free axis kept as fp16 state of
/// `capacity` positions. Its other free sizes run up to `capacity`, unless they are selected.
Model load_with_state(const ModelFile& file, Selection selection, int64_t capacity);

}  // namespace pippin
