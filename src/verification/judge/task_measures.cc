#include "verification/judge/task_measures.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "verification/judge/probabilities.h"
#include "verification/judge/spectra.h"

namespace pippin {
namespace {

/// Larger numbers are more likely coordinates, or a quantity.
constexpr float kLargestUsualLogit = 50;
constexpr float kSurelyBackground = -10;

std::span<const float> elements(const Tensor& tensor) {
  return {tensor.data<float>(), static_cast<size_t>(tensor.size())};
}

TaskReadings read_scores(const Comparison& c) {
  const Predictions predictions = Predictions::of(c.want, c.got, c.traits);
  TaskReadings found = predictions.read(c.traits.info.meaning == Meaning::kMask);
  if (predictions.logits) {
    found.as_dense = predictions.logits;
    // Only a softmax over all of them forgives a shift, and only a declared classifier surely has
    // one.
    found.needs_guard =
        c.traits.info.origin < Origin::kGraph || c.traits.info.meaning == Meaning::kMask;
  }
  return found;
}

/// Pictures and depths are not far below zero, so that only a mask's logits are mostly there.
TaskReadings read_mask(const Comparison& c) {
  if (c.traits.info.origin != Origin::kAssumed) return read_scores(c);
  const auto is_background = [](float logit) { return logit < kSurelyBackground; };
  const bool is_saturated =
      2 * std::ranges::count_if(elements(c.want), is_background) > c.want.size();
  if (!is_saturated) return {};
  TaskReadings found = Predictions::of(c.want, c.got, c.traits).read(/*is_mask=*/true);

  found.is_saturated = true;
  return found;
}

TaskReadings read_next_token(const Comparison& c) {
  return {Predictions::of(c.want, c.got, c.traits).read_text(c.tokens)};
}

TaskReadings read_embedding(const Comparison& c) {
  const Shape sizes = without_ones(c.want.shape());
  const int64_t width = sizes.empty() || sizes.size() > 2 ? c.want.size() : sizes.back();
  const auto dot = [](std::span<const float> a, std::span<const float> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                              std::multiplies<double>());
  };
  Reading cosine{Measure::kCosine, 0, 0};
  for (int64_t start = 0; start < c.want.size(); start += width) {
    const std::span<const float> want = elements(c.want).subspan(start, width);
    const std::span<const float> got = elements(c.got).subspan(start, width);
    if (!std::isnormal(dot(want, want))) continue;
    const double lengths = std::sqrt(dot(want, want) * dot(got, got));
    cosine.distance += lengths > 0 ? std::max(1 - dot(want, got) / lengths, 0.0) : 1;
    ++cosine.count;
  }
  return {.readings = {cosine}, .is_telling = cosine.count > 0, .needs_guard = true};
}

/// Coordinates are pixels, or else fractions of the picture.
TaskReadings read_keypoints(const Comparison& c) {
  constexpr double kSideOfBar = 256;
  const auto is_fraction = [](float x) { return !(std::abs(x) > 2); };
  const double side =
      std::ranges::all_of(elements(c.want), is_fraction) ? 1 : c.traits.picture_side;
  Reading error{Measure::kPixelError, 0, 0};
  for (int64_t i = 0; i < c.want.size(); ++i) {
    if (!std::isfinite(elements(c.want)[i])) continue;
    error.distance += std::abs(elements(c.want)[i] - elements(c.got)[i]) * kSideOfBar / side;
    ++error.count;
  }
  return {{error}};
}

TaskReadings read_sound(const Comparison& c) {
  const Reading distance = spectral_distance(c.want, c.got);
  return {.readings = {distance}, .is_telling = distance.count > 0};
}

struct Task {
  Meaning meaning;
  TaskReadings (*read)(const Comparison& comparison);
};

/// Boxes that a selection has kept are matched before their outputs are judged: see detections.h.
constexpr auto kTasks = std::to_array<Task>({
    {Meaning::kScores, read_scores},
    {Meaning::kMask, read_mask},
    {Meaning::kNextToken, read_next_token},
    {Meaning::kEmbedding, read_embedding},
    {Meaning::kKeypoints, read_keypoints},
    {Meaning::kSound, read_sound},
});

}  // namespace

std::optional<TaskReadings> read_task(const Comparison& comparison) {
  const PortInfo& info = comparison.traits.info;
  const auto* task = std::ranges::find(kTasks, info.meaning, &Task::meaning);
  if (task == kTasks.end() || comparison.want.size() == 0) return {};
  const bool is_unlikely = info.origin == Origin::kAssumed && info.meaning == Meaning::kScores &&
                           std::ranges::max(elements(comparison.want)) > kLargestUsualLogit;
  return is_unlikely ? std::nullopt : std::optional(task->read(comparison));
}

TaskReadings read_logits(const Dense& want, const Tensor& got) {
  return Predictions::of_logits(want, got).read(/*is_mask=*/false);
}

}  // namespace pippin
