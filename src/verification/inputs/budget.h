// How much work the runs of one command may take. It is counted in multiply-adds and never by the
// clock, so that results repeat.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pippin {

enum class Effort : uint8_t {
  kQuick,     ///< At one typical shape, on as few inputs as give a figure.
  kThorough,  ///< At every shape that the budget allows, on enough inputs to give a verdict.
};

struct Budget {
  /// For the draws at one set of shapes.
  double work_of_draws;
  int64_t fewest_draws;
  int64_t most_draws;
  /// State can drift for many frames before it shows.
  int64_t most_frames;
  /// For the user's samples, and for a decoder's seeded text.
  double work_of_samples;
  /// For one run at the large end of a range of sizes.
  double work_of_largest_shape;
  /// The most elements of a tensor in such a run.
  int64_t largest_tensor;

  /// How many runs of that much work fit.
  int64_t draws(double work, int64_t most) const {
    return static_cast<int64_t>(
        std::clamp<double>(work_of_draws / std::max(work, 1.0), fewest_draws, most));
  }
};

/// Four draws meet each kind of picture, and each level of sound.
inline constexpr Budget kQuickBudget{2e9, 1, 4, 64, 2e10, 1e10, 1 << 22};
inline constexpr Budget kThoroughBudget{3e10, 4, 8, 1024, 2e12, 3e11, 1 << 26};

/// Of each model. Larger weights are read a layer at a time, in every run.
inline constexpr int64_t kMostKeptBytes = 300 << 20;

/// No tensor of any seeded run has more elements.
inline constexpr int64_t kLargestTensor = int64_t{1} << 28;

inline const Budget& budget_for(Effort effort) {
  return effort == Effort::kQuick ? kQuickBudget : kThoroughBudget;
}

}  // namespace pippin
