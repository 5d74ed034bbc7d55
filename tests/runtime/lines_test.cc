#include "runtime/simd/lines.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <vector>

namespace pippin {
namespace {

constexpr float kPeakFloor = -100;

void expect_peak_at_each_position(size_t count) {
  const std::array passed_over{INFINITY, -INFINITY, NAN, kPeakFloor, 2 * kPeakFloor};
  std::vector<float> line(count);
  for (size_t i = 0; i < count; ++i) line[i] = passed_over[i % passed_over.size()];
  EXPECT_EQ(simd::peak(line, kPeakFloor), 0);
  for (size_t i = 0; i < count; ++i) {
    std::vector<float> changed = line;
    changed[count / 2] = 3;
    changed[i] = -7;
    EXPECT_EQ(simd::peak(changed, kPeakFloor), 7);
    changed[i] = 500;
    EXPECT_EQ(simd::peak(changed, kPeakFloor), 500);
  }
}

TEST(Lines, APeakIsOfTheFiniteNumbersAboveTheFloorOnEachInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (size_t count = 0; count < 40; ++count) expect_peak_at_each_position(count);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace pippin
