#include "api/verify.h"

#include <cmath>
#include <utility>

#include "api/options.h"
#include "api/pairing.h"
#include "base/lists.h"
#include "base/option.h"
#include "base/output.h"
#include "formats/coreai/read/read.h"
#include "report/report.h"

namespace pippin {
namespace {

/// In multiply-adds, for the draws at one set of shapes.
constexpr double kWorkOfGlance = 2e9;
constexpr double kWorkOfVerdict = 3e10;
constexpr int64_t kMostDraws = 8;
/// A few numbers a run tell little, and reach few classes.
constexpr int64_t kMostDrawsOfSmallOutputs = 32;
constexpr int64_t kSmallOutput = 64;
constexpr int64_t kFewestAttempts = 4;
/// Two runs that round independently differ by twice the noise of either, and chance adds to that.
constexpr double kBelowQuantisationNoise = 6;
constexpr double kLeastQuantisedSnr = 6;

struct Run {
  Arrays inputs;
  Arrays expected;
};

std::string summary(const Arrays& inputs) {
  std::vector<std::string> parts;
  for (const Array& input : inputs)
    parts.push_back(input.is_picture ? input.name + " (a picture)"
                                     : fmt::format("{} {}", input.name, input.tensor.shape()));
  return join(parts);
}

/// All that two different draws have in common.
OutputCheck check_unrepeatable(const std::string& name, const std::vector<Outcome>& outcomes) {
  OutputCheck check{name, NAN, INFINITY};
  for (const Outcome& outcome : outcomes) {
    if (outcome.want.rank() != outcome.got.rank()) check.problem = "the ranks differ";
    if (is_finite(outcome.want) && !is_finite(outcome.got))
      check.problem = "infinities or NaNs differ";
  }
  return check;
}

class Verifier {
 public:
  Verifier(const ModelFile& source, const ModelFile& converted, const Request& request,
           Effort effort)
      : request_(request),
        effort_(effort),
        pair_(source, converted, request),
        result_{.engine = pair_.engine(),
                .min_snr = pair_.bar().snr,
                .seeded = request.probes().samples.empty(),
                .notices = pair_.notices()} {}

  Verification run() {
    for (const Arrays& sample : request_.probes().samples) try_given(pair_.examples_of(sample));
    if (result_.seeded) pair_.is_decoder() ? try_seeded_steps() : try_seeded_shapes();
    require(std::ranges::any_of(result_.trials, &std::string::empty, &InputTrial::skipped),
            "the source rejects the seeded inputs ({}); give real ones with {}",
            result_.trials[0].skipped, Option{"inputs"});
    for (const TaskTally& tally : tallies_) {
      TaskLoss& loss = result_.losses.emplace_back(tally.loss());
      if (pair_.bar().loss == Bar::Loss::kCompressed && !pair_.bar().is_given)
        loss.problem = ruin_of(loss);
    }
    std::erase_if(result_.losses, [](const TaskLoss& loss) { return loss.rows == 0; });
    return result_;
  }

 private:
  void try_given(const std::vector<Arrays>& examples) {
    std::vector<Run> runs;
    for (const Arrays& inputs : examples) runs.push_back({inputs, pair_.run_source(inputs)});
    add_trial(runs);
  }

  void try_seeded_steps() {
    int64_t past = 0;
    for (const int64_t count : {4, 1, 1})
      try_given({pair_.draw_step(std::exchange(past, past + count), count)});
    result_.seeded_values = pair_.describe_draws(1);
  }

  void try_seeded_shapes() {
    int64_t most_draws = 0;
    for (const InputShapes& shapes : pair_.trial_shapes()) {
      if (effort_ == Effort::kGlance && most_draws > 0) break;
      most_draws = std::max(most_draws, try_seeded(shapes, /*is_first=*/most_draws == 0));
    }
    result_.seeded_values = pair_.describe_draws(most_draws);
    // The typical shapes ran first, but read best between the others.
    if (result_.trials.size() > 1) std::swap(result_.trials[0], result_.trials[1]);
  }

  int64_t draws_wanted(const Arrays& expected, bool is_first) const {
    if (effort_ == Effort::kGlance) return runs_within(kWorkOfGlance, pair_.work(), 1, kMostDraws);
    const auto is_small = [](const Array& output) { return output.tensor.size() < kSmallOutput; };
    return runs_within(
        kWorkOfVerdict, pair_.work(), is_first ? 3 : 1,
        std::ranges::any_of(expected, is_small) ? kMostDrawsOfSmallOutputs : kMostDraws);
  }

  /// Gives the number of draws. Outputs that are NaN, as from a logarithm, would prove little, so
  /// such draws are a last resort.
  int64_t try_seeded(const InputShapes& shapes, bool is_first) {
    const auto is_finite_output = [](const Array& output) { return is_finite(output.tensor); };
    std::vector<Run> runs;
    std::vector<Run> spare;
    InputTrial rejected;
    int64_t wanted = 1;
    int64_t number = 0;
    for (; std::ssize(runs) < wanted && number < std::max(wanted, kFewestAttempts); ++number) {
      const Arrays inputs = pair_.draw(shapes, number);
      try {
        const Arrays expected = pair_.run_source(inputs);
        const bool is_telling =
            pair_.is_stateful() || std::ranges::all_of(expected, is_finite_output);
        (is_telling ? runs : spare).push_back({inputs, expected});
        wanted = inputs.empty() ? 1 : draws_wanted(expected, is_first);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::kBadInput) throw;
        rejected = {.inputs = summary(inputs), .skipped = error.what()};
      }
    }
    if (runs.empty() && spare.empty()) {
      result_.trials.push_back(rejected);
      return 0;
    }
    add_trial(runs.empty() ? spare : runs);
    return number;
  }

  void add_trial(const std::vector<Run>& runs) {
    const bool has_passed_so_far = result_.passed();
    const InputTrial& trial = result_.trials.emplace_back(compare_outputs(runs));
    const bool wants_layers = (has_passed_so_far && !trial.passed()) ||
                              (!request_.check.report.empty() && result_.layers.empty());
    if (wants_layers && effort_ == Effort::kThorough && trial.failure.empty() &&
        !pair_.is_stateful())
      result_.layers = pair_.compare_layers(runs[worst_run_].inputs);
  }

  InputTrial compare_outputs(const std::vector<Run>& runs) {
    InputTrial trial{summary(runs.front().inputs), std::ssize(runs)};
    std::vector<Pairing::Match> outputs;
    std::map<std::string, std::vector<Outcome>> outcomes;
    double worst_snr = INFINITY;
    worst_run_ = 0;
    for (const Run& run : runs) {
      Arrays results;
      try {
        results = pair_.run_converted(run.inputs);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::kBadInput) throw;
        trial.failure = error.what();
        return trial;
      }
      for (const Pairing::Match& match : pair_.match(run.expected, results)) {
        if (!outcomes.contains(match.name)) outputs.push_back(match);
        outcomes[match.name].push_back(match.outcome);
        if (match.is_unrepeatable) continue;
        tally_task(match);
        const double snr =
            runs.size() > 1 ? compare("", match.outcome.want, match.outcome.got, 0).snr : 0;
        if (snr < worst_snr) worst_run_ = &run - runs.data();
        worst_snr = std::min(worst_snr, snr);
      }
    }
    for (const Pairing::Match& output : outputs) {
      const std::vector<Outcome>& own = outcomes[output.name];
      trial.outputs.push_back(output.is_unrepeatable
                                  ? check_unrepeatable(output.name, own)
                                  : judge(output.name, own, pair_.bar(), output.traits));
      if (!trial.outputs.back().problem.empty())
        allow_for_quantisation(trial.outputs.back(), runs, output.traits);
    }
    return trial;
  }

  /// A model cannot be held closer to its source than the source's own rounding allows.
  void allow_for_quantisation(OutputCheck& check, const std::vector<Run>& runs,
                              const OutputTraits& traits) {
    const Bar& bar = pair_.bar();
    if (bar.loss != Bar::Loss::kQuantised || bar.is_given || pair_.is_stateful() ||
        check.snr < kLeastQuantisedSnr || std::isinf(check.judged_snr))
      return;
    std::vector<Outcome> outcomes;
    for (const Run& run : runs)
      outcomes.push_back(
          pair_.outcome_for(check.name, run.expected, pair_.run_unrounded_source(run.inputs)));
    const double own = judge(check.name, outcomes, bar, traits).judged_snr;
    if (std::isinf(own) || check.judged_snr < own - kBelowQuantisationNoise) return;
    check.problem.clear();
    const std::string notice = fmt::format(
        "'{}' is held to the noise of the source's own quantisation, which is below the bar",
        check.name);
    if (!contains(result_.notices, notice)) result_.notices.push_back(notice);
  }

  void tally_task(const Pairing::Match& match) {
    if (pair_.bar().loss != Bar::Loss::kCompressed) return;
    const auto [place, is_new] = tally_places_.try_emplace(match.name, tallies_.size());
    if (is_new) tallies_.emplace_back(match.name, match.traits.decision.has_value());
    tallies_[place->second].add(match.outcome.want, match.outcome.got);
  }

  const Request& request_;
  Effort effort_;
  Pairing pair_;
  Verification result_;
  size_t worst_run_ = 0;
  std::vector<TaskTally> tallies_;
  std::map<std::string, size_t> tally_places_;
};

}  // namespace

Verification compare_models(const ModelFile& source, const ModelFile& converted,
                            const Request& request, Effort effort) {
  return Verifier(source, converted, request, effort).run();
}

Verification verify(const ModelFile& source, const ModelFile& converted, const Request& asked) {
  const Request request = settled(asked, kVerify);
  const std::string& report = request.check.report;
  if (!report.empty())
    require_writable(report,
                     chain(source.files().paths(), converted.files().paths(), request.files_read));
  if (converted.format() == Format::kCoreAi) coreai::check_hash(converted.path());
  Verification done = compare_models(source, converted, request, Effort::kThorough);
  done.notices = chain(request.notices, done.notices);
  source.files().require_unchanged();
  converted.files().require_unchanged();
  if (!report.empty()) write_report(report, converted, done);
  return done;
}

}  // namespace pippin
