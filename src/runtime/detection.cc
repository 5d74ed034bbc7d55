#include "ops/detection.h"

#include <cmath>

#include "runtime/kernel.h"

namespace pippin {
namespace {

struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  bool overlaps(const Box& other, float most) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    const float shared = std::max(height, 0.0F) * std::max(width, 0.0F);
    return shared > 0 && shared / (area() + other.area() - shared) > most;
  }

  float top;
  float left;
  float bottom;
  float right;
};

Tensor run_non_max_suppression(const NonMaxSuppression& /*op*/, const Call& call) {
  const Tensor boxes = as<float>(call[0]);
  const Tensor scores = as<float>(call[1]);
  const int64_t limit = call[2].to_ints().front();
  const auto overlap = static_cast<float>(call[3].item());
  const auto floor = call[4] ? static_cast<float>(call[4].item()) : -INFINITY;
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  Ints chosen;
  for (int64_t row = 0; row < scores.dim(0) * classes; ++row) {
    const float* score = scores.data<float>() + row * count;
    Ints candidates = iota(0, count);
    std::erase_if(candidates, [&](int64_t i) { return !(score[i] > floor); });
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](int64_t i, int64_t j) { return score[i] > score[j]; });
    std::vector<Box> kept;
    for (const int64_t i : candidates) {
      if (std::ssize(kept) >= limit) break;
      const Box box(boxes.data<float>() + (row / classes * count + i) * 4);
      const auto hides = [&](const Box& better) { return better.overlaps(box, overlap); };
      if (std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {row / classes, row % classes, i});
    }
  }
  return Tensor::of({std::ssize(chosen) / 3, 3}, chosen);
}

}  // namespace

void add_detection_kernels(KernelTable& table) { table.add(run_non_max_suppression); }

}  // namespace pippin
