// Steps on values [batch, positions, features].
#pragma once

#include "ir/builder.h"

namespace pippin::steps {

/// The features of the first or the last position that the mask counts. Without a mask, all count.
Value first_token(Value features, Value mask);
Value last_token(Value features, Value mask);

/// The best class of each position, without repeats and blanks: int32 tokens [batch, positions],
/// which end in -1, and their count [batch].
Values ctc_greedy(Value scores, int64_t blank);

}  // namespace pippin::steps
