#include "api/verify.h"

#include <cmath>
#include <utility>

#include "api/options.h"
#include "api/pairing.h"
#include "base/lists.h"
#include "base/option.h"
#include "base/output.h"
#include "base/words.h"
#include "decoders/chunking.h"
#include "report/report.h"

namespace pippin {
namespace {

/// In multiply-adds, for the draws at one set of shapes.
constexpr double kWorkOfGlance = 2e9;
constexpr double kWorkOfVerdict = 3e10;
/// For the user's samples, of which a glance takes the last.
constexpr double kWorkOfSamples = 6e10;
constexpr int64_t kMostDraws = 8;
/// State can drift for many frames before it shows.
constexpr int64_t kMostFrames = 64;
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
  Verifier(const ModelFile& source, const ModelFile& converted, const Counterparts& functions,
           const Request& request, Effort effort)
      : request_(request),
        effort_(effort),
        pair_(source, converted, functions, request),
        result_{.engine = pair_.engine(),
                .min_snr = pair_.bar().snr,
                .seeded = request.probes().samples.empty(),
                .notices = pair_.notices()} {}

  Verification run() {
    try_samples();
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
  void try_samples() {
    const std::vector<Arrays>& samples = request_.probes().samples;
    const bool may_stop =
        effort_ == Effort::kGlance && (!pair_.is_stateful() || pair_.takes_texts());
    for (size_t i = 0; i < samples.size() && (!may_stop || spent_ < kWorkOfSamples); ++i) {
      const std::vector<Arrays> examples =
          pair_.examples_of(samples[may_stop ? samples.size() - 1 - i : i]);
      if (!pair_.is_decoder()) try_given(examples);
      for (size_t step = 0; pair_.is_decoder() && step < examples.size(); ++step)
        try_given({examples[step]});
    }
  }

  void try_given(const std::vector<Arrays>& examples) {
    std::vector<Run> runs;
    for (const Arrays& inputs : examples) {
      runs.push_back({inputs, pair_.run_source(inputs)});
      spent_ += pair_.work();
    }
    add_trial(runs);
  }

  void try_seeded_steps() {
    for (const Arrays& step : pair_.draw_steps()) try_given({step});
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
    const int64_t most = pair_.is_stateful() ? kMostFrames : kMostDraws;
    if (effort_ == Effort::kGlance) return runs_within(kWorkOfGlance, pair_.work(), 1, most);
    const auto is_small = [](const Array& output) { return output.tensor.size() < kSmallOutput; };
    return runs_within(
        kWorkOfVerdict, pair_.work(), is_first ? 3 : 1,
        std::ranges::any_of(expected, is_small) ? std::max(most, kMostDrawsOfSmallOutputs) : most);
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
      if (trial.outputs.back().problem.empty()) continue;
      allow_for_quantisation(trial.outputs.back(), runs, output.traits);
      leave_to_divergence(trial.outputs.back());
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
    result_.notices.add({"quantisation_noise", notice});
  }

  /// Logits can all move together and predict the same. On real inputs their divergence tells more.
  void leave_to_divergence(OutputCheck& check) const {
    if (result_.seeded || pair_.bar().is_given || !std::isfinite(check.judged_snr) ||
        !mentions(check.name, {"logit"}) || !tally_positions_.contains(check.name))
      return;
    if (tallies_[tally_positions_.at(check.name)].loss().divergence) check.problem.clear();
  }

  void tally_task(const Pairing::Match& match) {
    if (pair_.bar().loss != Bar::Loss::kCompressed) return;
    const auto [index, is_new] = tally_positions_.try_emplace(match.name, tallies_.size());
    if (is_new) tallies_.emplace_back(match.name, match.traits.decision.has_value());
    tallies_[index->second].add(match.outcome.want, match.outcome.got);
  }

  const Request& request_;
  Effort effort_;
  Pairing pair_;
  Verification result_;
  double spent_ = 0;
  size_t worst_run_ = 0;
  std::vector<TaskTally> tallies_;
  std::map<std::string, size_t> tally_positions_;
};

/// Empty if the function takes the sample.
std::string misfit_of(const Arrays& sample, const Function& function, const Manifest& manifest) {
  try {
    examples_for(sample, function.inputs, manifest);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

void add_to(Verification& whole, const std::string& function, Verification part) {
  for (InputTrial& trial : part.trials) trial.inputs += fmt::format(", in {}", function);
  const bool is_first = whole.trials.empty();
  whole.engine = part.engine;
  whole.min_snr = is_first ? part.min_snr : std::min(whole.min_snr, part.min_snr);
  whole.seeded = (is_first || whole.seeded) && part.seeded;
  if (whole.seeded_values.empty()) whole.seeded_values = part.seeded_values;
  if (whole.layers.empty() || (whole.passed() && !part.passed())) whole.layers = part.layers;
  whole.trials = chain(whole.trials, part.trials);
  whole.losses = chain(whole.losses, part.losses);
  whole.notices.add(part.notices);
}

/// In order, since one may fill the state of the next. A decoder's chunks go together. A glance
/// takes one function of each source, by choice one for which there are samples.
Verification compare_functions(const ModelFile& source, const ModelFile& converted,
                               const Outline& outline, Counterparts pair, const Request& request,
                               Effort effort) {
  const auto samples_for = [&](const Function& function) {
    std::vector<Arrays> samples = request.probes().samples;
    std::erase_if(samples, [&](const Arrays& sample) {
      return !misfit_of(sample, function, outline.manifest).empty();
    });
    return samples;
  };
  Verification whole;
  for (const Function& function : outline.functions) {
    if (!request.selection.entry.empty() && request.selection.entry != function.source) continue;
    std::vector<Function> variants = outline.functions;
    std::erase_if(variants, [&](const Function& other) { return other.source != function.source; });
    const bool has_chunks = Chunking::of(function.inputs, outline.manifest).has_value();
    const auto best = std::ranges::max_element(
        variants, {}, [&](const Function& other) { return samples_for(other).size(); });
    if ((has_chunks || effort == Effort::kGlance) && best->name != function.name) continue;

    Request own = request;
    own.target.numerics.probes.samples = samples_for(function);
    std::erase_if(own.target.numerics.probes.ranges, [&](const auto& range) {
      return std::ranges::count(function.inputs, range.first, &Port::name_in_source) == 0;
    });
    pair.source = function.source;
    pair.converted = function.name;
    pair.entry = has_chunks ? function.source : function.name;
    add_to(whole, has_chunks && variants.size() > 1 ? "its chunks" : function.name,
           Verifier(source, converted, pair, own, effort).run());
  }
  require(!whole.trials.empty(), "no function was made from '{}'", request.selection.entry);
  return whole;
}

}  // namespace

void require_samples_fit(const std::vector<Arrays>& samples, const Outline& outline) {
  for (const Arrays& sample : samples) {
    const auto takes_it = [&](const Function& function) {
      return misfit_of(sample, function, outline.manifest).empty();
    };
    if (std::ranges::none_of(outline.functions, takes_it))
      fail("{}", misfit_of(sample, outline.functions.front(), outline.manifest));
  }
}

Verification compare_models(const ModelFile& source, const ModelFile& converted,
                            const Request& request, Effort effort) {
  const Outline outline = converted.outline();
  const Counterparts pair{.source = request.selection.entry,
                          .source_state = std::make_shared<State>(),
                          .converted_state = std::make_shared<State>()};
  if (outline.functions.size() <= 1)
    return Verifier(source, converted, pair, request, effort).run();
  require_samples_fit(request.probes().samples, outline);
  return compare_functions(source, converted, outline, pair, request, effort);
}

Verification verify(const ModelFile& source, const ModelFile& converted, const Request& asked) {
  const Request request = settled(asked, kVerify);
  const std::string& report = request.check.report;
  if (!report.empty())
    require_writable(report,
                     chain(source.files().paths(), converted.files().paths(), request.files_read));
  if (const auto check = converted.format().check_integrity) check(converted.path());
  Verification done = compare_models(whole_source(source, {}, request.edits), converted, request,
                                     Effort::kThorough);
  done.notices.add(request.notices);
  source.files().require_unchanged();
  converted.files().require_unchanged();
  if (!report.empty()) write_report(report, converted, done);
  return done;
}

}  // namespace pippin
