#pragma once

#include <cstdint>
#include <functional>

namespace pippin {

/// Calls `work(first, last)` on pieces that cover [0, count), on all cores. `cost` is the rough
/// number of operations an item takes: little work stays on the calling thread. The first exception
/// is thrown again from here.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work);

/// How many threads a loop that starts here would have: one, within another loop.
int64_t free_threads();

}  // namespace pippin
