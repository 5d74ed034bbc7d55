#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace pippin {
namespace {

#ifdef _OPENMP
int64_t thread_count() { return omp_get_max_threads(); }
int64_t thread_number() { return omp_get_thread_num(); }
#else
int64_t thread_count() { return 1; }
int64_t thread_number() { return 0; }
#endif

/// The pieces that are left of one thread's share.
struct alignas(128) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

}  // namespace

// Each thread starts on the same share of every loop, which is likely to be in its cache from the
// loop before, and then helps the others with theirs.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work) {
  constexpr int64_t kPieceCost = 1 << 16;
  thread_local bool nested = false;
  const int64_t piece = std::max<int64_t>(1, kPieceCost / std::max<int64_t>(cost, 1));
  if (count <= piece || nested) {
    if (count > 0) work(0, count);
    return;
  }
  const int64_t pieces = (count + piece - 1) / piece;
  const int64_t threads = thread_count();
  std::vector<Share> shares(threads);
  for (int64_t i = 0; i < threads; ++i) {
    shares[i].next = pieces * i / threads;
    shares[i].end = pieces * (i + 1) / threads;
  }
  std::mutex mutex;
  std::exception_ptr failure;
#pragma omp parallel
  {
    nested = true;
    try {
      for (int64_t turn = 0; turn < threads; ++turn) {
        Share& share = shares[(thread_number() + turn) % threads];
        for (int64_t i = share.next++; i < share.end; i = share.next++)
          work(i * piece, std::min(count, (i + 1) * piece));
      }
    } catch (...) {
      for (Share& share : shares) share.next = share.end;
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
    nested = false;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace pippin
