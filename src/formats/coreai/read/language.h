#pragma once

#include "ir/model.h"

namespace pippin::coreai {

/// `stored` has `kCapacityKey`, and was read as it is declared. The result is driven like any
/// decoder of Pippin's: it takes `past_length`, and its caches have the whole capacity.
Model as_plain_decoder(Model stored, const ReadOptions& options);

}  // namespace pippin::coreai
