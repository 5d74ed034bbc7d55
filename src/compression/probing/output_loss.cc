#include "compression/probing/output_loss.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "ir/ports.h"
#include "meanings/uses.h"
#include "verification/inputs/seeder.h"
#include "verification/judge/compare.h"
#include "verification/judge/policy.h"
#include "verification/judge/task_measures.h"

namespace pippin {
namespace {

/// Stands for any loss that is not finite.
constexpr double kTotalLoss = 1e3;
/// What a plain tensor may have with weights of 4 bits. Any other measure counts as so much noise
/// when it is at its bar.
constexpr double kNoiseAtBar = 0.04;

double noise_share(const Tensor& want, const Tensor& got) {
  const double snr = compare(want, got).snr();
  return std::isnan(snr) ? kTotalLoss : std::min(std::pow(10, -snr / 10), kTotalLoss);
}

/// Logits that are all far below zero have much power, and little of it means anything.
double noise_about_mean(const Tensor& want, const Tensor& got) {
  const std::vector<float> numbers = want.to_vector<float>();
  const double sum = std::accumulate(numbers.begin(), numbers.end(), 0.0);
  const double power = std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0);
  const double spread = power - sum * sum / static_cast<double>(numbers.size());
  return noise_share(want, got) * (spread > 1e-6 * power ? power / spread : 1);
}

/// Counts of changed labels and boxes move in jumps, and tell nothing of a small change.
std::optional<double> smooth_loss(const Readings& readings) {
  const Policy policy{Policy::Loss::kCompressed, /*snr=*/0};
  for (Reading reading : readings) {
    reading.weight = Weight::kDecides;
    if (reading.measure == Measure::kDivergence) return policy.verdict_on(reading).figure();
    if (Measure::kCosine <= reading.measure && reading.measure <= Measure::kSpectralDistance)
      return kNoiseAtBar * policy.verdict_on(reading).strain();
  }
  return {};
}

}  // namespace

OutputLoss::OutputLoss(const Model& model, Metric metric) : metric_(metric) {
  const auto add = [&](Value value, const Part& part) {
    if (contains(values_, value)) return;
    values_.push_back(value);
    parts_.push_back(part);
  };
  const std::vector<OutputTraits> traits = traits_of_outputs(model);
  for (size_t i = 0; i < without_state(model.signature.outputs).size(); ++i) {
    const Value y = model.graph.results[i];
    if (const std::optional<Decision> decision = decision_behind(y)) {
      Part scores{traits[i]};
      scores.traits.info = {Meaning::kScores, Origin::kAssumed};
      add(decision->scores, scores);
      continue;
    }
    if (!y.type().is_tensor()) continue;
    const std::vector<Hidden> hidden =
        metric == Metric::kTask ? hidden_behind(y) : std::vector<Hidden>();
    // A last digit can change the order of selected rows.
    if (!traits[i].selection_floor || hidden.empty()) add(y, {traits[i]});
    for (const Hidden& dense : hidden) add(dense.value, {{}, dense.form});
  }
}

OutputLoss::Reckoning OutputLoss::reckon(const Part& part, const Tensor& want,
                                         const Tensor& got) const {
  if (!want || !is_number(want.dtype())) return {0};
  if (want.shape() != got.shape()) return {kTotalLoss};
  if (metric_ == Metric::kNoise || want.dtype() != DType::kFloat32 || !is_finite(got))
    return {noise_share(want.cast(DType::kFloat32), got.cast(DType::kFloat32))};
  if (want.size() == 0) return {0, /*is_telling=*/false};

  std::optional<TaskReadings> found;
  if (!part.form) found = read_task({want, got, part.traits});
  if (part.form && part.form->kind <= Dense::Kind::kSoftmax)
    found = read_logits({part.form->kind, part.form->axis, want}, got);
  if (found && !found->is_telling) return {noise_about_mean(want, got), /*is_telling=*/false};
  const std::optional<double> loss = found ? smooth_loss(found->readings) : std::nullopt;
  return {loss ? *loss : noise_share(want, got)};
}

double OutputLoss::between(const Data& want, const Data& got) const {
  double loss = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const double own = reckon(parts_[i], want[i].tensor, got[i].tensor).loss;
    loss = metric_ == Metric::kNoise ? std::max(loss, own) : loss + own;
  }
  return loss;
}

bool OutputLoss::is_telling(const Data& want) const {
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!reckon(parts_[i], want[i].tensor, want[i].tensor).is_telling) return false;
  }
  return true;
}

}  // namespace pippin
