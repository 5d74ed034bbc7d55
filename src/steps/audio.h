#pragma once

#include "ir/value.h"

namespace pippin::steps {

/// Whisper's features, [batch, bands, samples / 160], of sound [batch, samples] at 16 kHz.
Value log_mel(Value sound, int64_t bands);

/// Each recording of [..., samples], at a mean of 0 and a variance of 1, as wav2vec 2.0 takes it.
Value standardize(Value sound);

}  // namespace pippin::steps
