#include "compression/probing/probe.h"

#include <cmath>

#include "base/lists.h"
#include "compression/probing/variations.h"
#include "data/feeds.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "ir/ports.h"

namespace pippin {
namespace {

/// In multiply-adds, for one pass of the judged runs.
constexpr double kWorkOfJudged = 8e10;
constexpr int64_t kFewestJudged = 2;
constexpr int64_t kMostJudged = 8;
/// One run in so many is kept for judging.
constexpr int64_t kRunsPerJudged = 8;
constexpr double kBytesOfWatched = 1 << 30;
/// Pictures and sounds are varied until there are so many.
constexpr int64_t kEnoughWatched = 64;

Frame frame_of(const Arrays& sample, const Model& model) {
  const Feeds feeds(sample, /*loose_rank=*/true);
  const Values parameters = model.graph.parameters();
  Frame frame;
  for (const Port& port : without_state(model.signature.inputs)) {
    Datum input = feeds.of(port);
    if (input.tensor) input = input.tensor.cast(widened(input.tensor.dtype()));
    frame.emplace(parameters[frame.size()], std::move(input));
  }
  return frame;
}

/// A decoder's text is one sequence, and so are all the frames of a stream.
std::vector<Sequence> sequences_of(const SampleInputs& samples, const Model& model) {
  const bool is_stream = !samples.takes_steps() && keeps_state(model.signature);
  std::vector<Sequence> sequences;
  for (const Arrays& run : samples.for_calibration()) {
    const bool goes_on = is_stream || past_length_in(run, samples.ports()) > 0;
    if (sequences.empty() || !goes_on) sequences.emplace_back();
    sequences.back().push_back(frame_of(run, model));
  }
  return sequences;
}

/// About so many of the runs, from all over the list.
std::vector<Sequence> thinned(const std::vector<Sequence>& sequences, double most_runs) {
  const double share = most_runs / static_cast<double>(run_count(sequences));
  if (share >= 1) return sequences;
  const int64_t all = std::ssize(sequences);
  const auto count = std::max<int64_t>(std::llround(share * static_cast<double>(all)), 1);
  std::vector<Sequence> some;
  for (int64_t i = 0; i < count; ++i) {
    Sequence& frames = some.emplace_back(sequences[i * all / count]);
    frames.resize(std::clamp<size_t>(static_cast<size_t>(most_runs), 1, frames.size()));
  }
  return some;
}

}  // namespace

int64_t run_count(const std::vector<Sequence>& sequences) {
  int64_t count = 0;
  for (const Sequence& frames : sequences) count += std::ssize(frames);
  return count;
}

Probe::Probe(const Model& model, const SampleInputs& samples,
             const std::function<bool(const Node&)>& is_layer, OutputLoss::Metric metric)
    : loss(model, metric), stages(model, loss.values(), is_layer) {
  for_each_node(model.graph, [&](const Node& node) { work += multiply_adds(node); });
  const auto affordable = static_cast<int64_t>(
      std::clamp<double>(kWorkOfJudged / (work + 1), kFewestJudged, kMostJudged));
  watched = sequences_of(samples, model);
  for (int64_t number = 0; watched.empty() && number < affordable; ++number)
    judged.push_back({frame_of(samples.draw(typical_shapes(samples.ports()), number), model)});
  if (watched.empty()) return;

  const int64_t all = std::ssize(watched);
  judges_apart = all > 1;
  const int64_t runs = std::clamp<int64_t>(run_count(watched) / kRunsPerJudged, 1, affordable);
  const int64_t count = std::min(runs, std::max<int64_t>(all / kRunsPerJudged, 1));
  for (int64_t i = count; i-- > 0;) {
    const auto taken = watched.begin() + (2 * i + 1) * all / (2 * count);
    judged.push_back(sublist(*taken, 0, std::min<int64_t>(runs / count, std::ssize(*taken))));
    if (judges_apart) watched.erase(taken);
  }

  const double most_runs = kBytesOfWatched / (stages.widest_frame() + 1);
  watched = thinned(watched, most_runs);
  const auto enough = static_cast<int64_t>(std::min<double>(kEnoughWatched, most_runs));
  add_variations(watched, enough, model, samples.ports());
}

std::vector<Sequence> Probe::watched_within(double most_work) const {
  return thinned(watched, most_work / (work + 1));
}

Tensors Flow::tensors_of(Value value) const {
  std::optional<StageRunner> runner;
  if (!samples_.front().front().contains(value)) runner.emplace(stages_, stage_, Values{value});
  std::vector<Tensors> by_sequence(samples_.size());
  for_each_sequence(samples_, [&](size_t i) {
    if (runner) {
      for (const Data& results : runner->run(samples_[i]))
        by_sequence[i].push_back(results.front().tensor);
    } else {
      for (const Frame& frame : samples_[i]) by_sequence[i].push_back(frame.at(value).tensor);
    }
  });
  Tensors all;
  for (const Tensors& tensors : by_sequence) all = chain(std::move(all), tensors);
  return all;
}

void Flow::advance() {
  const Stages::Stage& stage = stages_[stage_];
  if (!samples_.empty())
    pippin::advance(samples_, stage, StageRunner(stages_, stage_, stage.given));
  ++stage_;
}

}  // namespace pippin
