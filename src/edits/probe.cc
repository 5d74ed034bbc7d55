#include "edits/probe.h"

#include "ir/rewriter.h"
#include "passes/value_ranges.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"

namespace pippin {
namespace {

/// Ramps from black to white, in other directions for each channel, under a chequerboard.
Tensor test_picture(const Port& image) {
  constexpr int64_t kUsualSide = 256;
  constexpr int64_t kWhiteLevel = 255;
  Shape shape;
  for (const Dim& size : image.type.shape())
    shape.push_back(std::clamp(kUsualSide, size.lowest(), size.highest()));
  if (!image.usual_shape.empty()) shape = image.usual_shape;
  if (!image.shapes.empty()) shape = image.shapes.front();
  Ints levels;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    const int64_t x = i % shape[3] * kWhiteLevel / shape[3];
    const int64_t y = i / shape[3] % shape[2] * kWhiteLevel / shape[2];
    const int64_t ramp = i / (shape[2] * shape[3]) == 1 ? y : x;
    levels.push_back((x / 64 + y / 64) % 2 == 0 ? ramp : kWhiteLevel - ramp);
  }
  return Tensor::of(shape, levels).cast(image.type.dtype());
}

}  // namespace

bool stays_within_one(const Model& model, size_t output) {
  const ValueRanges ranges(model.graph, Intervals(model.signature.inputs.size()));
  return Interval{0, 1}.holds(ranges.of(model.graph.results[output]));
}

Intervals ranges_on_test_picture(const Model& model) {
  if (!std::ranges::all_of(model.signature.inputs, &Port::is_image)) return {};
  Data pictures;
  for (const Port& image : model.signature.inputs) pictures.emplace_back(test_picture(image));
  Intervals ranges;
  try {
    Graph graph = Rewriter(folder()).run(model.graph);
    tidy(graph);
    for (const Datum& result : Executor(graph).run(pictures)) {
      const bool has_numbers =
          result.tensor && result.tensor.size() > 0 && is_number(result.tensor.dtype());
      const auto [lowest, highest] =
          std::ranges::minmax(has_numbers ? result.tensor.to_doubles() : std::vector{0.0});
      ranges.push_back({lowest, highest});
    }
  } catch (const Error&) {
    return {};  // A later stage tells of what cannot run.
  }
  return ranges;
}

}  // namespace pippin
