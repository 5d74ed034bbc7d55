#include "tuning/fp16_trials.h"

#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "data/feeds.h"
#include "ir/rewriter.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr double kDefaultSnr = 40;
/// Two runs that round independently differ by twice the noise of either. This leaves a little
/// more.
constexpr double kOverQuantisationNoise = 2.5;
/// In multiply-adds: for one trial, and for the whole search.
constexpr double kWorkOfTrial = 2e9;
constexpr double kWorkOfSearch = 4e11;
constexpr int64_t kMostDraws = 8;
constexpr int64_t kFewestAttempts = 4;
constexpr int64_t kFewestRuns = 16;
constexpr int64_t kMostRuns = 128;
constexpr double kMaskMagnitude = 1e9;

double to_noise(double snr) { return std::pow(10, -snr / 10); }

/// A copy that also gives the scores behind its decisions.
Graph with_scores(const Graph& graph) {
  Graph copy = Rewriter(folder()).run(graph);
  for (const OutputTraits& traits : traits_of_outputs(copy)) {
    if (traits.decision) copy.results.push_back(traits.decision->scores);
  }
  return copy;
}

}  // namespace

Fp16Trials::Fp16Trials(const Model& model, const SampleInputs& samples,
                       std::optional<double> min_snr, const Progress& progress)
    : progress_(progress),
      bar_{quantises_activations(model.graph) ? Bar::Loss::kQuantised : Bar::Loss::kHalf,
           min_snr.value_or(kDefaultSnr), min_snr.has_value()},
      budget_(to_noise(bar_.snr)),
      are_seeded_(samples.are_seeded()) {
  require_small_enough_to_run(model.graph);
  const Graph observed = with_scores(model.graph);
  traits_ = sublist(traits_of_outputs(observed), 0, std::ssize(model.graph.results));
  const Executor exact(observed);
  for (const Arrays& given : samples.standing_alone())
    samples_.push_back(run_exactly(exact, model, given));
  if (are_seeded_) draw_samples(exact, model, samples);
  const double work_of_trial =
      std::min(work_ * std::ssize(samples_), std::max(2 * work_, kWorkOfTrial));
  most_runs_ = runs_within(kWorkOfSearch, work_of_trial, kFewestRuns, kMostRuns);
  if (bar_.loss == Bar::Loss::kQuantised && !min_snr) {
    const double own = noise_of(without_rounding(model.graph));
    if (std::isfinite(own)) budget_ = std::max(budget_, kOverQuantisationNoise * own);
  }
}

RunHooks Fp16Trials::hooks() const {
  RunHooks hooks{.fixes_draws = true};
  if (!progress_) return hooks;
  hooks.progress = [this](std::string_view /*stage*/, double done) {
    progress_("choosing precision", (runs_ + done) / most_runs_);
  };
  return hooks;
}

Fp16Trials::Sample Fp16Trials::run_exactly(const Executor& exact, const Model& model,
                                           const Arrays& arrays) {
  Sample sample;
  const Feeds feeds(arrays, /*loose_rank=*/true);
  for (const Port& port : model.signature.inputs) sample.inputs.push_back(feeds.of(port));
  work_ = 0;
  RunHooks watching = hooks();
  watching.observe = [this](Value value, const Tensor& tensor) {
    if (value.constant() != nullptr) return;
    work_ += work_of(value, tensor);
    if (tensor.dtype() != DType::kFloat32) return;
    float peak = 0;
    for (const float element : std::span(tensor.data<float>(), tensor.size()))
      peak = element > -kMaskMagnitude && element < INFINITY ? std::max(peak, std::abs(element))
                                                             : peak;
    double& known = peaks_[value.producer()->source.get()];
    known = std::max<double>(known, peak);
  };
  sample.expected = exact.run(sample.inputs, watching);
  return sample;
}

/// Outputs that are NaN, as from a logarithm, would prove little, so such draws are a last resort.
void Fp16Trials::draw_samples(const Executor& exact, const Model& model,
                              const SampleInputs& samples) {
  const auto is_finite_output = [](const Datum& output) { return is_finite(output.tensor); };
  std::string rejection;
  std::vector<Sample> spare;
  for (size_t shapes = 0; shapes < samples.shape_count() && samples_.empty() && spare.empty();
       ++shapes) {
    int64_t wanted = 1;
    for (int64_t number = 0;
         std::ssize(samples_) < wanted && number < std::max(wanted, kFewestAttempts); ++number) {
      try {
        Sample sample = run_exactly(exact, model, samples.draw(shapes, number));
        (std::ranges::all_of(sample.expected, is_finite_output) ? samples_ : spare)
            .push_back(std::move(sample));
        wanted = runs_within(kWorkOfTrial, work_, 1, kMostDraws);
      } catch (const Error& error) {
        rejection = error.what();
      }
    }
  }
  if (samples_.empty()) samples_ = spare;
  refuse_unless(!samples_.empty(), "it rejects seeded inputs ({}); give real ones with {}",
                rejection, Option{"inputs"});
}

double Fp16Trials::noise_of(std::span<const Sample> samples, std::span<const Data> results) const {
  double worst = 0;
  size_t next_scores = traits_.size();
  for (size_t output = 0; output < traits_.size(); ++output) {
    std::vector<Outcome> outcomes;
    for (size_t i = 0; i < samples.size(); ++i) {
      const Data& expected = samples[i].expected;
      outcomes.push_back({expected[output].tensor, results[i][output].tensor,
                          traits_[output].decision ? expected[next_scores].tensor : Tensor()});
    }
    if (traits_[output].decision) ++next_scores;
    worst = std::max(worst, to_noise(judge("", outcomes, bar_, traits_[output]).judged_snr));
  }
  return worst;
}

double Fp16Trials::noise_of(const Graph& graph) {
  ++runs_;
  const Executor executor(graph);
  std::vector<Data> results;
  double worst = 0;
  for (Sample& sample : samples_) {
    try {
      results.push_back(executor.run(sample.inputs, hooks()));
    } catch (const Error&) {
      return sample.noise = INFINITY;  // As when rounding moves an index out of range.
    }
    if (are_seeded_) continue;
    sample.noise = noise_of({&sample, 1}, results);
    worst = std::max(worst, sample.noise);
    results.clear();
  }
  return are_seeded_ ? noise_of(samples_, results) : worst;
}

double Fp16Trials::noise_with(const Graph& graph, const KeptNodes& kept) {
  return noise_of(in_fp16(graph, kept));
}

void Fp16Trials::keep_worst_samples() {
  if (are_seeded_) return;
  std::ranges::stable_sort(samples_, std::greater(), &Sample::noise);
  samples_.resize(
      std::min<int64_t>(std::ssize(samples_), runs_within(kWorkOfTrial, work_, 2, INT32_MAX)));
}

}  // namespace pippin
