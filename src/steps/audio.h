#pragma once

#include "ir/value.h"

namespace pippin::steps {

/// Whisper's features, [batch, bands, samples / 160], of sound [batch, samples] at 16 kHz.
Value log_mel(Value sound, int64_t bands);

}  // namespace pippin::steps
