#include "base/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <vector>

#include "base/error.h"

namespace pippin {
namespace {

constexpr int64_t kCostly = 1 << 20;

TEST(ParallelFor, NestedLoopsMeetEachItemOnce) {
  constexpr int64_t kSide = 37;
  std::vector<std::atomic<int>> visits(kSide * kSide);
  parallel_for(kSide, kCostly, [&](int64_t top, int64_t bottom) {
    parallel_for((bottom - top) * kSide, kCostly, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) ++visits[top * kSide + i];
    });
  });
  for (const std::atomic<int>& count : visits) EXPECT_EQ(count, 1);
}

TEST(ParallelFor, AnErrorReachesTheCallerAndLaterLoopsStillSplit) {
  const auto fail_at_the_end = [](int64_t, int64_t last) { require(last < 100, "the last item"); };
  EXPECT_THROW(parallel_for(100, kCostly, fail_at_the_end), Error);

  std::atomic<int> pieces = 0;
  parallel_for(100, kCostly, [&](int64_t, int64_t) { ++pieces; });
  EXPECT_EQ(pieces, 100);
}

}  // namespace
}  // namespace pippin
