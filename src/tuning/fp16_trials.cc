#include "tuning/fp16_trials.h"

#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "data/feeds.h"
#include "data/sample_store.h"
#include "runtime/simd/lines.h"
#include "verification/judge/unrounded.h"

namespace pippin {
namespace {

/// Two runs that round independently differ by twice the noise of either. This leaves a little
/// more.
constexpr double kOverQuantisationNoise = 2.5;
/// In multiply-adds: for the whole search, and for one run of a model that is tried at all.
constexpr double kWorkOfSearch = 1.5e11;
constexpr double kLargestRun = 2e13;
constexpr int kFewestRuns = 16;
constexpr int kMostRuns = 64;
/// From here down, a number only stands for "never" in an attention mask.
constexpr float kMaskedScore = -1e9F;

}  // namespace

Fp16Trials::Fp16Trials(const Model& model, const Exposure& exposure, const SampleInputs& samples,
                       const Numerics& numerics, const Progress& progress)
    : model_(model),
      progress_(progress),
      policy_(Policy::for_fp16_trials(model.graph, numerics.min_snr)),
      traits_(traits_of_outputs(model)),
      exposure_(exposure) {
  const Cost cost = cost_at(model.graph, typical_shapes(model.signature.inputs));
  refuse_unless(cost.largest_tensor <= kLargestTensor, "it has a tensor of more than {} elements",
                kLargestTensor);
  refuse_unless(cost.work <= kLargestRun, "one run takes more than {:g} multiply-adds",
                kLargestRun);
  const Executor exact(model.graph);
  for (const Arrays& given : samples.standing_alone()) {
    trials_.push_back(
        {false, cost.work, {{inputs_from(given), exposure_.gather(run_exactly(exact, given))}}});
    for (const Array& array : given) release(array.tensor);
  }
  // Real texts may lack the special tokens, on which activations are largest.
  const auto are_tokens = [](const Port& port) { return port.means(Meaning::kTokens); };
  if (samples.are_seeded() || std::ranges::any_of(samples.ports(), are_tokens))
    add_seeded(exact, samples, budget_for(numerics.effort));
  // Nobody reads the results for a chunk's padding. But its activations can be larger than any
  // text's, and a NaN among them would spread.
  if (samples.takes_steps()) run_exactly(exact, samples.padded_prompt());
  traits_.resize(trials_.front().runs.front().expected.size());
  if (samples.are_seeded()) require_exercised();

  const double work = std::min(cost.work * std::ssize(trials_.front().runs) * std::ssize(trials_),
                               std::max(2 * cost.work, kQuickBudget.work_of_draws));
  most_runs_ =
      static_cast<int>(std::clamp<double>(kWorkOfSearch / (work + 1), kFewestRuns, kMostRuns));
  if (policy_.loss == Policy::Loss::kQuantised && !policy_.is_given) {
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

Data Fp16Trials::inputs_from(const Arrays& arrays) const {
  const Feeds feeds(arrays, /*loose_rank=*/true);
  Data inputs;
  for (const Port& port : model_.signature.inputs) inputs.push_back(feeds.of(port));
  return inputs;
}

Arrays Fp16Trials::run_exactly(const Executor& exact, const Arrays& arrays) {
  RunHooks watching = hooks();
  watching.observe = [this](Value value, const Tensor& tensor) {
    if (value.constant() != nullptr || tensor.dtype() != DType::kFloat32) return;
    double& known = peaks_[value.producer()->source.get()];
    const std::span elements(tensor.data<float>(), tensor.size());
    known = std::max<double>(known, simd::peak(elements, kMaskedScore));
  };
  watching.observes_in_any_order = true;
  return to_arrays(model_.signature.outputs, exact.run(inputs_from(arrays), watching));
}

/// At the first shapes that the model takes, and once at the largest that the budget allows.
void Fp16Trials::add_seeded(const Executor& exact, const SampleInputs& samples,
                            const Budget& budget) {
  const auto cost = [&](const InputShapes& shapes) { return cost_at(model_.graph, shapes); };
  const ShapePlan plan = samples.takes_steps() ? ShapePlan{{typical_shapes(samples.ports())}}
                                               : plan_shapes(samples.ports(), cost, budget);
  const bool tries_all = &budget == &kThoroughBudget;
  std::string rejection;
  bool has_run = false;
  for (const InputShapes& shapes : plan.shapes) {
    if (has_run && !tries_all && &shapes != &plan.shapes.back()) continue;
    Trial trial{true, cost(shapes).work};
    const int64_t count =
        has_run || !samples.are_seeded() ? 1 : budget.draws(trial.work, budget.most_draws);
    rejection = for_each_draw(
        count, [&](int64_t number) { return samples.draw(shapes, number); },
        [&](const Arrays& inputs) { return run_exactly(exact, inputs); },
        [&](const Arrays& inputs, const Arrays& results) {
          trial.runs.push_back({inputs_from(inputs), exposure_.gather(results)});
        });
    has_run = has_run || !trial.runs.empty();
    if (!trial.runs.empty()) trials_.push_back(std::move(trial));
  }
  refuse_unless(!trials_.empty(), "it rejects seeded inputs ({})", rejection);
}

void Fp16Trials::require_exercised() const {
  Judge judge(traits_, policy_, /*is_seeded=*/true);
  for (const Run& run : trials_.front().runs) judge.add(run.expected, run.expected);
  const std::vector<OutputCheck> checks = judge.checks();
  for (size_t i = 0; i < checks.size(); ++i)
    refuse_unless(checks[i].is_exercised || model_.signature.outputs[i].is_state(),
                  "'{}' is the same on all seeded inputs", checks[i].name);
}

double Fp16Trials::noise_of(const Graph& graph) {
  ++runs_;
  const Executor executor(graph);
  double worst = 0;
  for (Trial& trial : trials_) {
    Judge judge(traits_, policy_, trial.is_seeded);
    try {
      for (const Run& run : trial.runs) {
        const Data results = executor.run(run.inputs, hooks());
        judge.add(run.expected, exposure_.gather(to_arrays(model_.signature.outputs, results)));
        for (const Datum& input : run.inputs) release(input.tensor);
      }
    } catch (const Error&) {
      return trial.noise = INFINITY;  // As when rounding moves an index out of range.
    }
    trial.noise = 0;
    for (const OutputCheck& check : judge.checks())
      trial.noise = std::max(trial.noise, check.strain());
    worst = std::max(worst, trial.noise);
  }
  return worst;
}

double Fp16Trials::noise_with(const Graph& graph, const KeptNodes& kept) {
  return noise_of(in_fp16(graph, kept));
}

void Fp16Trials::keep_worst_samples() {
  std::ranges::stable_sort(trials_, std::greater(), &Trial::noise);
  size_t count = 0;
  double work = 0;
  for (; count < trials_.size() && (count < 2 || work < kQuickBudget.work_of_draws); ++count)
    work += trials_[count].work * static_cast<double>(trials_[count].runs.size());
  trials_.resize(count);
}

}  // namespace pippin
