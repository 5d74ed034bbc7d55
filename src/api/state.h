// Turns a language model's key-value cache into state that Core ML keeps between calls.
#pragma once

#include "api/engine.h"
#include "api/selection.h"
#include "api/verify.h"

namespace pippin {

/// The input that tells a stateful model how many positions its cache already holds.
inline constexpr std::string_view kPastLength = "past_length";

bool keeps_state(const Signature& signature);

/// The model, with each input that an output extends along a free axis kept as fp16 state of
/// `capacity` positions. Its other free sizes run up to `capacity`, unless they are selected.
Model load_with_state(const ModelFile& file, Selection selection, int64_t capacity);

/// Seeded inputs for a step of `count` positions that follow `past` earlier ones.
Arrays seeded_step(const Model& stateful, int64_t past, int64_t count);

/// Runs a source as the stateful model that `load_with_state` makes of it would be run: its caches
/// go from one call to the next, and start empty.
std::unique_ptr<Engine> stepping(const Model& source, std::unique_ptr<Engine> engine);

}  // namespace pippin
