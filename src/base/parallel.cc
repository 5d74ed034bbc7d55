#include "base/parallel.h"

#include <algorithm>
#include <exception>
#include <mutex>

namespace pippin {

void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work) {
  constexpr int64_t kPieceCost = 1 << 16;
  thread_local bool nested = false;
  const int64_t piece = std::max<int64_t>(1, kPieceCost / std::max<int64_t>(cost, 1));
  if (count <= piece || nested) {
    if (count > 0) work(0, count);
    return;
  }
  std::mutex mutex;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
  for (int64_t first = 0; first < count; first += piece) {
    nested = true;
    try {
      work(first, std::min(count, first + piece));
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
    nested = false;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace pippin
