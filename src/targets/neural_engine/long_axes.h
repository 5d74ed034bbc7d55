#pragma once

#include "ir/module.h"

namespace pippin {

/// The most positions that the Neural Engine takes along either of a tensor's last two axes.
inline constexpr int64_t kLongestSide = 16384;

/// Splits each Linear with more outputs than that, as a vocabulary has, into several whose results
/// are joined. An embedding that shares its weights looks up in the same parts, so that they are
/// still stored once.
void split_long_layers(Module& module);

}  // namespace pippin
