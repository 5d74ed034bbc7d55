// Gives the layers that attend to a sliding window caches of the window's size.
#pragma once

#include "ir/model.h"

namespace pippin {

/// By the name of a cache, how many positions before its own a query can see in it.
using Reaches = std::map<std::string, int64_t>;

/// Of a function that takes `chunk` positions and keeps its caches whole. Exporters spell a window
/// in many ways, so it is measured on the masks, for a query at each position. Only those caches
/// are listed that attention alone reads, and that reach less far than `limit`.
Reaches find_windows(const Model& model, int64_t chunk, int64_t limit);

/// Makes each such cache a memory of the latest positions, which attention reads with the new ones
/// after it. It is then to be guarded like any other memory.
void shorten_caches(Model& model, const Reaches& reaches);

}  // namespace pippin
