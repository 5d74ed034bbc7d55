// Greedy decoding, on token ids.
#pragma once

#include "engines/loaded_model.h"

namespace pippin {

struct Generation {
  /// For an encoder-decoder, what starts the decoder.
  Ints prompt;
  int64_t max_tokens;
  Ints stop = {};
  /// An encoder-decoder first runs its encoder on these.
  Arrays encoder_inputs = {};
};

/// The likeliest tokens after the prompt, one by one, up to and with the first one in `stop`.
/// The model was converted with state.
Ints generate(LoadedModel& model, const Generation& generation);

}  // namespace pippin
