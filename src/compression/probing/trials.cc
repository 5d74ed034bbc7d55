#include "compression/probing/trials.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace pippin {
namespace {

/// In multiply-adds. Within it, trials go further than the least.
constexpr double kWorkOfTrials = 1e12;
constexpr double kBytesOfTrials = 1 << 30;
/// More than a block of a transformer, in which noise takes its lasting form.
constexpr double kLeastHorizon = 11;
constexpr size_t kScouts = 12;
constexpr size_t kScoutsPerEstimate = 3;

size_t affordable_horizon(const Probe& probe) {
  const auto runs = static_cast<double>(run_count(probe.judged));
  const double by_work = kWorkOfTrials / (runs * probe.work + 1);
  const double by_memory = kBytesOfTrials / (runs * probe.stages.widest_frame() + 1);
  return static_cast<size_t>(std::max(std::min(by_work, by_memory), kLeastHorizon));
}

/// The share of noise in each row, summed. A transformer has a few rows that would drown the others
/// in a plain sum, and a rectifier leaves some empty.
double noise_by_rows(const Tensor& want, const Tensor& got) {
  if (!want || want.dtype() != DType::kFloat32 || want.size() == 0) return 0;
  if (want.shape() != got.shape()) return 1;
  if (want.data<float>() == got.data<float>()) return 0;
  const int64_t width = want.rank() > 0 ? want.shape().back() : 1;
  std::vector<std::pair<double, double>> rows;
  for (int64_t first = 0; first < want.size(); first += width) {
    float power = 0;
    float noise = 0;
    for (int64_t i = first; i < first + width; ++i) {
      const float exact = want.data<float>()[i];
      power += exact * exact;
      noise += (got.data<float>()[i] - exact) * (got.data<float>()[i] - exact);
    }
    if (std::isnormal(power)) rows.emplace_back(power, std::isfinite(noise) ? noise : power);
  }
  std::ranges::sort(rows);
  double sum = 0;
  for (const auto& [power, noise] : rows)
    sum += noise / std::max(power, rows[rows.size() / 2].first);
  return sum / std::max<double>(rows.size(), 1);
}

/// In the order of the values' numbers, so that the sum repeats.
double noise_between(const std::vector<Sequence>& want, const std::vector<Sequence>& got) {
  std::map<size_t, double> by_value;
  for (size_t i = 0; i < want.size(); ++i) {
    for (size_t k = 0; k < want[i].size(); ++k) {
      for (const auto& [value, exact] : want[i][k])
        by_value[value.data().number] += noise_by_rows(exact.tensor, got[i][k].at(value).tensor);
    }
  }
  double sum = 0;
  for (const auto& [number, noise] : by_value) sum += noise;
  return sum;
}

}  // namespace

Trials::Trials(const Probe& probe, Reach reach)
    : probe_(probe),
      horizon_(reach == Reach::kToTheEnd ? probe.stages.size() : affordable_horizon(probe)),
      unchanged_(probe.judged) {}

void Trials::add(size_t key, Change change) {
  const auto known = std::ranges::find(running_, key, &Trial::key);
  if (known != running_.end()) {
    known->has_one_change = false;
    known->change.merge(change);
    return;
  }
  const bool is_scout = !last_scout_ || (stage_ - *last_scout_) * kScouts >= probe_.stages.size();
  if (is_scout) last_scout_ = stage_;
  running_.push_back({.key = key,
                      .start = stage_,
                      .is_scout = is_scout,
                      .samples = unchanged_,
                      .change = std::move(change)});
}

void Trials::advance() {
  const Stages& stages = probe_.stages;
  if (stage_ + 1 == stages.size()) return finish();
  const Stages::Stage& stage = stages[stage_];
  const StageRunner plain(stages, stage_, stage.given);
  pippin::advance(unchanged_, stage, plain);
  for (auto trial = running_.begin(); trial != running_.end();) {
    const Change change = std::exchange(trial->change, {});
    pippin::advance(trial->samples, stage,
                    change.empty() ? plain : StageRunner(stages, stage_, stage.given, change));
    const bool stops = !trial->is_scout && stage_ >= trial->start + horizon_;
    if (stops || (trial->is_scout && horizon_ + 1 < stages.size()))
      trial->noise[stage_] = noise_between(unchanged_, trial->samples);
    if (stops) trial->samples = {};
    if (stops) stopped_.splice(stopped_.end(), running_, trial++);
    if (!stops) ++trial;
  }
  ++stage_;
}

void Trials::finish() {
  const Values& results = probe_.loss.values();
  const StageRunner plain(probe_.stages, stage_, results);
  std::vector<std::vector<Data>> want;
  for (const Sequence& frames : unchanged_) {
    for (const Data& run : want.emplace_back(plain.run(frames)))
      are_telling_ = are_telling_ || probe_.loss.is_telling(run);
  }
  for (Trial& trial : running_) {
    const Change change = std::exchange(trial.change, {});
    trial.loss = loss_of(
        want, change.empty() ? plain : StageRunner(probe_.stages, stage_, results, change), trial);
    losses_[trial.key] += trial.loss;
  }
  for (const Trial& trial : stopped_) losses_[trial.key] += estimate_for(trial);
}

/// The mean over the runs, or for noise the worst.
double Trials::loss_of(const std::vector<std::vector<Data>>& want, const StageRunner& runner,
                       const Trial& trial) const {
  std::vector<double> by_run;
  for (size_t i = 0; i < want.size(); ++i) {
    const std::vector<Data> got = runner.run(trial.samples[i]);
    for (size_t k = 0; k < got.size(); ++k)
      by_run.push_back(probe_.loss.between(want[i][k], got[k]));
  }
  if (probe_.loss.metric() == OutputLoss::Metric::kNoise) return std::ranges::max(by_run);
  return std::accumulate(by_run.begin(), by_run.end(), 0.0) / static_cast<double>(by_run.size());
}

/// By the geometric mean of the gains of the scouts that started nearest to it.
double Trials::estimate_for(const Trial& stopped) const {
  const auto [stage, noise] = *stopped.noise.begin();
  std::vector<std::pair<size_t, double>> gains;
  for (const Trial& scout : running_) {
    if (!scout.has_one_change || !scout.noise.contains(stage)) continue;
    const double gain = scout.loss / scout.noise.at(stage);
    const size_t distance =
        std::max(scout.start, stopped.start) - std::min(scout.start, stopped.start);
    if (std::isnormal(gain)) gains.emplace_back(distance, gain);
  }
  std::ranges::sort(gains);
  gains.resize(std::min(gains.size(), kScoutsPerEstimate));
  double estimate = noise;
  for (const auto& [distance, gain] : gains)
    estimate *= std::pow(gain, 1.0 / static_cast<double>(gains.size()));
  return estimate;
}

}  // namespace pippin
