#include "base/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/interrupt.h"

namespace pippin {
namespace {

thread_local bool within_loop = false;

/// Marks the thread as running a loop's pieces, whose own loops then stay on it.
struct WithinLoop {
  WithinLoop() { within_loop = true; }
  ~WithinLoop() { within_loop = false; }
};

/// The pieces that are left of one thread's share.
struct alignas(128) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

}  // namespace

int64_t free_threads() { return within_loop ? 1 : tbb::this_task_arena::max_concurrency(); }

// Each thread starts on the same share of every loop, which is likely to be in its cache from the
// loop before, and then helps the others with theirs.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work) {
  constexpr int64_t kPieceCost = 1 << 16;
  const int64_t piece = std::max<int64_t>(1, kPieceCost / std::max<int64_t>(cost, 1));
  if (count <= piece || within_loop) {
    if (count > 0) work(0, count);
    return;
  }
  const int64_t pieces = (count + piece - 1) / piece;
  const int threads = tbb::this_task_arena::max_concurrency();
  std::vector<Share> shares(threads);
  for (int i = 0; i < threads; ++i) {
    shares[i].next = pieces * i / threads;
    shares[i].end = pieces * (i + 1) / threads;
  }
  tbb::task_group_context loop;  // Cancelled by an exception.
  const auto take_part = [&](int own) {
    const WithinLoop mark;
    for (int turn = 0; turn < threads; ++turn) {
      Share& share = shares[(own + turn) % threads];
      for (int64_t i = share.next++; i < share.end; i = share.next++) {
        if (loop.is_group_execution_cancelled()) return;
        check_for_interrupt();
        work(i * piece, std::min(count, (i + 1) * piece));
      }
    }
  };
#ifdef PIPPIN_PLAIN_THREADS  // ThreadSanitizer cannot see how oneTBB hands work over.
  std::vector<std::future<void>> parts;
  for (int own = 0; own < threads; ++own)
    parts.push_back(std::async(std::launch::async, take_part, own));
  for (std::future<void>& part : parts) part.get();
#else
  tbb::parallel_for(0, threads, take_part, tbb::static_partitioner(), loop);
#endif
}

}  // namespace pippin
