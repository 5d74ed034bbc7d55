#include "verification/judge/verification.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/option.h"

namespace pippin {
namespace {

using TrialKind = InputTrial::Kind;

bool is_of_task(const Verdict& verdict) { return verdict.measure() > Measure::kSnr; }

void keep_worst(std::vector<Verdict>& worst, const Verdict& verdict) {
  const auto same = std::ranges::find_if(worst, [&](const Verdict& known) {
    return known.measure() == verdict.measure() && known.weight() == verdict.weight();
  });
  if (same == worst.end()) return worst.push_back(verdict);
  if (verdict.strain() > same->strain()) *same = verdict;
}

std::vector<OutputCheck> combine(const std::vector<InputTrial>& trials, bool of_fitted,
                                 const Policy& policy) {
  std::vector<OutputCheck> all;
  std::map<std::string, size_t> indices;
  for (const InputTrial& trial : trials) {
    if ((trial.kind == TrialKind::kFitted) != of_fitted) continue;
    for (const OutputCheck& check : trial.outputs) {
      const auto [entry, is_new] = indices.try_emplace(check.name, all.size());
      if (is_new)
        all.push_back({.name = check.name, .max_error = check.max_error, .is_exercised = false});
      OutputCheck& whole = all[entry->second];
      whole.max_error = std::max(whole.max_error, check.max_error);
      whole.snr = std::min(whole.snr, check.snr);
      whole.is_exercised = whole.is_exercised || check.is_exercised;
      add_readings(whole.readings, check.readings);
      for (const Verdict& verdict : check.verdicts) {
        const bool is_pooled =
            is_of_task(verdict) && (policy.is_compressed() || verdict.weight() == Weight::kInforms);
        if (!is_pooled) keep_worst(whole.verdicts, verdict);
      }
    }
  }
  for (OutputCheck& whole : all) {
    for (const Reading& reading : whole.readings) {
      const Verdict pooled = policy.verdict_on(reading);
      if (policy.is_compressed() || pooled.weight() == Weight::kInforms)
        keep_worst(whole.verdicts, pooled);
    }
  }
  return all;
}

}  // namespace

double InputTrial::strain() const {
  double worst = failure.empty() ? 0 : INFINITY;
  for (const OutputCheck& check : outputs) worst = std::max(worst, check.strain());
  return worst;
}

Verification Verification::impossible(const std::string& cause) {
  return {.untested = {fmt::format(
              "the models could not be compared: {}. Real inputs, given with {}, may help", cause,
              Option{"inputs"})}};
}

Status Verification::status() const {
  if (!faults.empty() || std::ranges::any_of(outputs, &OutputCheck::differs))
    return Status::kDiffers;
  return untested.empty() ? Status::kAgrees : Status::kInconclusive;
}

bool Verification::is_seeded() const {
  return std::ranges::none_of(trials, [](const InputTrial& trial) {
    return trial.kind != TrialKind::kSeeded && trial.kind != TrialKind::kFitted;
  });
}

const OutputCheck* Verification::deciding() const {
  return outputs.empty() ? nullptr
                         : &*std::ranges::max_element(outputs, {}, &OutputCheck::importance);
}

const LayerCheck* Verification::first_divergence() const {
  const auto found = std::ranges::find_if(
      layers, [&](const LayerCheck& layer) { return !(layer.snr >= min_snr); });
  return found != layers.end() && status() == Status::kDiffers ? &*found : nullptr;
}

double Verification::worst_snr() const {
  double worst = faults.empty() ? INFINITY : -INFINITY;
  for (const OutputCheck& check : outputs) worst = std::min(worst, check.snr);
  return worst;
}

std::string Verification::first_problem() const {
  if (!faults.empty()) return faults.front();
  if (status() != Status::kDiffers) return untested.empty() ? "" : untested.front();
  return fmt::format("'{}': {}", deciding()->name, to_string(deciding()->deciding()));
}

std::string Verification::inputs_text() const {
  std::map<TrialKind, int64_t> counts;
  for (const InputTrial& trial : trials) counts[trial.kind] += trial.draws;
  const auto inputs = [&](TrialKind kind, std::string_view adjective) {
    return fmt::format("{} {} input{}", counts[kind], adjective, counts[kind] == 1 ? "" : "s");
  };
  std::vector<std::string> parts;
  if (counts[TrialKind::kGiven] > 0)
    parts.push_back(inputs(TrialKind::kGiven, "given") +
                    (has_kept_back ? " kept back from calibration" : ""));
  if (const int64_t texts = std::ranges::count(trials, TrialKind::kOwnText, &InputTrial::kind))
    parts.push_back(fmt::format("{} texts that the model wrote", texts));
  if (counts[TrialKind::kReply] > 0) parts.emplace_back("the model's replies");
  if (counts[TrialKind::kSeeded] > 0) parts.push_back(inputs(TrialKind::kSeeded, "seeded"));
  return parts.empty() ? "no inputs" : join(parts, " and ");
}

std::vector<OutputCheck> combine_trials(const std::vector<InputTrial>& trials,
                                        const Policy& policy) {
  std::vector<OutputCheck> all = combine(trials, /*of_fitted=*/false, policy);
  for (const OutputCheck& fitted : combine(trials, /*of_fitted=*/true, policy)) {
    const auto unseen = std::ranges::find(all, fitted.name, &OutputCheck::name);
    if (unseen == all.end()) continue;
    unseen->is_exercised = unseen->is_exercised || fitted.is_exercised;
    if (fitted.differs() && !unseen->differs()) *unseen = fitted;
  }
  return all;
}

}  // namespace pippin
