#include "verification/judge/judge.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "verification/inputs/seeder.h"
#include "verification/judge/compare.h"
#include "verification/judge/detections.h"
#include "verification/judge/task_measures.h"
#include "verification/judge/ties.h"

namespace pippin {
namespace {

/// The key of an output's own logits among its dense values.
constexpr size_t kOwnLogits = SIZE_MAX;

/// All that two different random draws have in common.
std::string unlike_draws(const Tensor& want, const Tensor& got) {
  if (want.rank() != got.rank()) return "the ranks differ";
  return is_finite(want) && !is_finite(got) ? "infinities or NaNs differ" : "";
}

bool has_boxes(const Tensor& want, const Tensor& got) {
  return want.rank() >= 2 && want.rank() == got.rank() && want.shape().back() >= 4 &&
         want.shape().back() == got.shape().back() && is_finite(want) && is_finite(got);
}

}  // namespace

Verdict OutputCheck::deciding() const {
  const auto rank = [](const Verdict& verdict) {
    const bool decides = verdict.weight() == Weight::kDecides;
    const bool is_of_task =
        verdict.measure() != Measure::kSnr && verdict.weight() != Weight::kInforms;
    return std::tuple(!verdict.passes(), !verdict.passes() && decides,
                      verdict.passes() && is_of_task, verdict.strain(), decides);
  };
  return verdicts.empty() ? Verdict(Measure::kEquality, 0, 0)
                          : std::ranges::max(verdicts, {}, rank);
}

bool OutputCheck::differs() const {
  return !deciding().passes() && deciding().weight() == Weight::kDecides;
}

std::tuple<bool, bool, bool, double> OutputCheck::importance() const {
  const Verdict verdict = deciding();
  return {differs(), !verdict.passes(), verdict.passes() && verdict.measure() > Measure::kSnr,
          verdict.strain()};
}

double OutputCheck::strain() const {
  return verdicts.empty() ? 0 : std::ranges::max(verdicts, {}, &Verdict::strain).strain();
}

Judge::Judge(std::vector<OutputTraits> traits, const Policy& policy, bool is_seeded)
    : traits_(std::move(traits)), policy_(policy), is_seeded_(is_seeded) {
  for (const OutputTraits& own : traits_) tallies_.push_back({"", SnrTally(own, policy.loss)});
}

void Judge::add(const OutputValues& want, OutputValues got, const Tensor& tokens) {
  for (size_t i = 0; i < traits_.size(); ++i) {
    const bool are_detections =
        traits_[i].info.meaning == Meaning::kBoxes && traits_[i].selection_floor;
    if (!are_detections || !has_boxes(want[i].tensor, got[i].tensor)) continue;
    const Reading missed = match_detections(i, traits_, policy_, want, got);
    add_readings(tallies_[i].readings, {missed});
    if (missed.distance > 0 && !policy_.goes_by_task())
      tallies_[i].inequality =
          Verdict::unequal(fmt::format("{} detections are missed or spurious", missed.distance));
    for (size_t other = 0; other < traits_.size(); ++other) {
      if (!traits_[other].selection_floor) continue;
      tallies_[other].is_sparse = true;
      tallies_[other].is_telling = tallies_[other].is_telling || missed.count > 0;
    }
    break;
  }
  for (size_t i = 0; i < traits_.size(); ++i) {
    const bool is_decoded = traits_[i].decoded_ranking && policy_.loss != Policy::Loss::kNone &&
                            want[i].scores.size() > 0 && got[i].scores.size() > 0 &&
                            want[i].scores.shape() == got[i].scores.shape();
    if (is_decoded) {
      add_decoded(traits_[i], want[i], got[i], tallies_[i]);
    } else {
      add_output(traits_[i], want[i], got[i], tokens, tallies_[i]);
    }
  }
}

/// One near tie can shift all that is decoded after it, so the choices are judged. Where they are
/// the same, what is decoded must be too.
void Judge::add_decoded(OutputTraits traits, const OutputValue& want, const OutputValue& got,
                        Tally& tally) const {
  const OutputTraits::Ranking ranking = traits.decoded_ranking.value();
  const OutputValue wanted_choices = choices_behind(want, ranking);
  const OutputValue choices = choices_behind(got, ranking);
  if (compare(wanted_choices.tensor, choices.tensor).problem.empty()) {
    const std::string problem = compare(want.tensor, got.tensor).problem;
    if (!problem.empty() && !tally.inequality) tally.inequality = Verdict::unequal(problem);
  }
  traits.ranking = ranking;
  add_output(traits, wanted_choices, choices, {}, tally);
}

void Judge::add_output(const OutputTraits& traits, const OutputValue& want, const OutputValue& got,
                       const Tensor& tokens, Tally& tally) const {
  tally.name = got.name;
  const auto reject = [&](const std::string& problem) {
    if (!problem.empty() && !tally.inequality) tally.inequality = Verdict::unequal(problem);
  };
  if (traits.depends_on_draws) {
    tally.max_error = NAN;
    tally.is_telling = true;
    return reject(unlike_draws(want.tensor, got.tensor));
  }
  if (want.tensor.shape() != got.tensor.shape()) {
    tally.max_error = INFINITY;
    return reject(fmt::format("shape {}, expected {}", got.tensor.shape(), want.tensor.shape()));
  }

  const Difference plain = compare(want.tensor, got.tensor);
  tally.max_error = std::max(tally.max_error, plain.max_error);
  tally.whole.add(plain.power);
  const bool is_choice =
      traits.ranking && want.scores.size() > 0 && want.tensor.size() > 0 &&
      (want.tensor.dtype() == DType::kString) == (got.tensor.dtype() == DType::kString);
  const bool are_reals =
      is_float(want.tensor.dtype()) ||
      (traits.zero_level && (policy_.loss != Policy::Loss::kNone || plain.problem.empty()));
  if (is_choice) {
    const Reading changed = changed_choices(want, got.tensor, *traits.ranking, policy_);
    // Along the edges in a map of labels, some pixels change at any noise.
    const bool goes_by_share =
        policy_.loss > Policy::Loss::kHalf || want.tensor.size() >= kSmallestLabelMap;
    if (goes_by_share && policy_.goes_by_task()) {
      add_readings(tally.readings, {changed});
    } else if (changed.distance > 0) {
      reject(fmt::format("{} of {} labels differ, where the scores do not tie", changed.distance,
                         want.tensor.size()));
    }
  } else if (are_reals && std::isfinite(plain.max_error)) {
    add_numbers(traits, want.tensor, got.tensor, tokens, tally);
  } else {
    reject(plain.problem);
  }
  if (!tally.is_sparse && (tally.goes_by_snr || !are_reals || is_choice))
    tally.is_telling = varies(want.tensor, tally) || tally.is_telling;
  add_dense(want.dense, got.dense,
            /*reads_task=*/policy_.is_compressed() && traits.info.meaning == Meaning::kTensor &&
                traits.holds_probabilities,
            tally);
}

void Judge::add_numbers(const OutputTraits& traits, const Tensor& want, const Tensor& got,
                        const Tensor& tokens, Tally& tally) const {
  const bool has_task =
      is_float(want.dtype()) && (policy_.goes_by_task() || policy_.is_compressed());
  std::optional<TaskReadings> task =
      has_task ? read_task({want.cast(DType::kFloat32), got.cast(DType::kFloat32), traits, tokens})
               : std::nullopt;
  const bool is_trusted = task && policy_.goes_by_task() &&
                          (traits.info.origin != Origin::kAssumed || task->is_saturated);
  if (!is_trusted) {
    tally.goes_by_snr = true;
    tally.by_parts.add(want, got);
  }
  if (!task) return;
  for (Reading& reading : task->readings) {
    if (!is_trusted) reading.weight = Weight::kInforms;
  }
  add_readings(tally.readings, task->readings);
  if (!is_trusted) return;
  // A classifier that is sure of a real input has done its task.
  tally.is_telling = tally.is_telling || task->is_telling || task->is_saturated ||
                     (!is_seeded_ && (!task->is_sparse || want.size() == 1));
  tally.is_sparse = tally.is_sparse || task->is_sparse;
  tally.needs_guard = task->needs_guard;
  tally.is_saturated = task->is_saturated;
  if (!task->as_dense) return;
  for (const DensePair& pair : pair_dense({*task->as_dense}, {{task->as_dense->kind, 0, got}})) {
    tally.dense[kOwnLogits].first = pair.want.kind;
    tally.dense[kOwnLogits].second.add(pair.power);
  }
}

void Judge::add_dense(const std::vector<Dense>& want, const std::vector<Dense>& got,
                      bool reads_task, Tally& tally) const {
  for (const DensePair& pair : pair_dense(want, got)) {
    tally.dense[pair.index].first = pair.want.kind;
    tally.dense[pair.index].second.add(pair.power);
    if (!reads_task || !pair.got || pair.want.kind > Dense::Kind::kSoftmax) continue;
    const TaskReadings task = read_logits(pair.want, pair.got);
    add_readings(tally.readings, task.readings);
    tally.is_sparse = tally.is_sparse || task.is_sparse;
    tally.is_telling = tally.is_telling || task.is_telling;
  }
}

/// Whether the source has given more than one value, or on real inputs anything but zeros.
bool Judge::varies(const Tensor& want, Tally& tally) const {
  if (tally.is_telling || want.dtype() == DType::kString || (!is_seeded_ && want.size() == 1))
    return true;
  if (!is_seeded_) tally.first_value = 0;
  return std::ranges::any_of(want.to_doubles(), [&](double value) {
    if (std::isnan(value)) return false;
    if (!tally.first_value) tally.first_value = value;
    return value != tally.first_value || (want.size() == 1 && is_float(want.dtype()) && value != 0);
  });
}

OutputCheck Judge::check(const OutputTraits& traits, const Tally& tally,
                         const Policy& policy) const {
  OutputCheck check{tally.name, tally.max_error,
                    std::isinf(tally.max_error) ? -INFINITY : tally.whole.snr()};
  if (tally.inequality) check.verdicts.push_back(*tally.inequality);
  if (tally.goes_by_snr) check.verdicts.push_back(tally.by_parts.verdict(policy));
  if (tally.needs_guard) check.verdicts.emplace_back(Measure::kSnr, check.snr, policy.guard_snr());
  if (tally.is_saturated)
    check.verdicts.emplace_back(Measure::kSnr, check.snr,
                                std::min(policy.guard_snr(), kSaturatedSnr));
  check.readings = tally.readings;
  for (Reading& reading : check.readings) {
    // Made-up inputs lie nearer to the borders between classes than real ones.
    const bool is_share = row_of(reading.measure).least_count > 0;
    if (is_seeded_ && is_share && policy.is_compressed() && reading.weight == Weight::kDecides)
      reading.weight = Weight::kProxy;
    check.verdicts.push_back(policy.verdict_on(reading));
  }

  const bool is_hidden = !tally.goes_by_snr || traits.holds_probabilities || traits.selection_floor;
  const bool may_be_blind =
      is_seeded_ && !policy.is_given && is_hidden && (!policy.is_compressed() || tally.is_sparse);
  bool has_dense = false;
  for (const auto& [index, dense] : tally.dense) {
    const auto& [kind, power] = dense;
    has_dense = has_dense || traits.info.meaning != Meaning::kBoxes || !traits.selection_floor ||
                kind == Dense::Kind::kSelection;
    if (!tally.is_telling || may_be_blind)
      check.verdicts.push_back(policy.verdict_on_dense(
          power.snr(), index == kOwnLogits ? "as logits" : "before its " + enum_name(kind)));
  }
  check.is_exercised = tally.is_telling || has_dense || !traits.depends_on_inputs;
  return check;
}

std::vector<OutputCheck> Judge::checks() const {
  std::vector<OutputCheck> all;
  for (size_t i = 0; i < traits_.size(); ++i)
    all.push_back(check(traits_[i], tallies_[i], policy_));
  return all;
}

std::vector<OutputCheck> Judge::checks_above(const Judge& own_noise) const {
  std::vector<OutputCheck> all = own_noise.checks();
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = check(traits_[i], tallies_[i], policy_.above_own_noise(all[i].strain()));
  return all;
}

}  // namespace pippin
