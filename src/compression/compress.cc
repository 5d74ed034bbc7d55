#include "compression/compress.h"

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "base/option.h"
#include "compression/budget.h"
#include "compression/calibration.h"
#include "compression/expansion.h"
#include "compression/rounding/grid.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Kind = WeightForm::Kind;

/// Each layer is tried with so many.
constexpr int kTrialBits = 4;
/// In a model with fewer, the rotation's own matrix would take the bytes that it gains.
constexpr int64_t kFewestWeightsToRotate = 1 << 21;
/// Other inputs than the few that were judged may fare worse.
constexpr double kShareOfAllowedNoise = 0.5;
constexpr int kMostAttempts = 6;

/// The squared error of rounded weights, over their own squares.
double error_share(const Constant& exact, const Tensor& rounded) {
  double power = 0;
  double error = 0;
  const float* next = rounded.data<float>();
  exact.stream([&](Bytes piece) {
    const Shape count{std::ssize(piece) / byte_size(exact.dtype())};
    for (const float weight : Tensor::from_bytes(exact.dtype(), count, piece).to_vector<float>()) {
      const double difference = weight - *next++;
      power += weight * weight;
      error += difference * difference;
    }
  });
  return power > 0 ? error / power : 0;
}

/// A layer whose cost the samples do not show is taken to cost at least what its own error does in
/// a usual layer.
std::vector<double> with_own_errors(const std::vector<Calibration::Cost>& costs,
                                    const std::vector<double>& own_errors) {
  std::vector<double> gains;
  for (size_t i = 0; i < costs.size(); ++i) {
    if (std::isnormal(costs[i].loss / own_errors[i]))
      gains.push_back(costs[i].loss / own_errors[i]);
  }
  std::ranges::sort(gains);
  const double usual_gain = gains.empty() ? 1 : gains[gains.size() / 2];
  std::vector<double> losses;
  for (size_t i = 0; i < costs.size(); ++i)
    losses.push_back(std::max(costs[i].loss, costs[i].is_evident ? 0 : usual_gain * own_errors[i]));
  return losses;
}

class Compressor {
 public:
  Compressor(Module& module, const Compression& how, const WeightStorage& storage,
             const Samples& samples, const Progress& progress)
      : module_(module), how_(how), storage_(storage), layers_(module, storage.takes) {
    for (const auto& [pattern, form] : how.exceptions) require_match(pattern);
    const auto is_real = [](const auto& entry) { return entry.second.can_calibrate(); };
    report_.is_calibrated = std::ranges::any_of(samples, is_real);
    if (report_.is_calibrated || how.chooses_forms)
      calibration_.emplace(module, layers_, samples,
                           how.max_bytes ? OutputLoss::Metric::kTask : OutputLoss::Metric::kNoise,
                           progress);
    for (size_t layer = 0; layer < layers_.size(); ++layer)
      weight_count_ += layers_[layer].weights.size();
    for (size_t layer = 0; layer < layers_.size(); ++layer)
      candidates_.push_back(candidates_for(layer));
    choices_.resize(layers_.size());
  }

  void fit_into(int64_t most_bytes) {
    const int64_t least = size_with(choices_);
    require(least <= most_bytes, "{}: the least that can be reached is {:.0f}kB",
            Option{"max-size"}, std::ceil(static_cast<double>(least) / 1e3));
    estimate_losses(least);
    int64_t budget = most_bytes - overhead_;
    for (int64_t excess = 1; excess > 0; budget -= excess) {
      choices_ = allocate(candidates_, budget).choices;
      excess = size_with(choices_) - most_bytes;
    }
  }

  void reach_snr(double snr) {
    estimate_losses(size_with(choices_));
    const double allowed = kShareOfAllowedNoise * std::pow(10, -snr / 10);
    double aim = allowed;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      choices_ = allocate(candidates_, kMaxInt, aim).choices;
      const double noise =
          calibration_.value().loss_of_all([&](size_t layer, const auto& hessians) {
            return form_of(layer).kind != Kind::kFloats
                       ? rounded_to(form_of(layer), layer, hessians)
                       : Tensor();
          });
      if (noise <= allowed) return;
      aim *= 0.8 * allowed / noise;
    }
  }

  CompressionReport finish() {
    std::vector<std::optional<Packed>> packed(layers_.size());
    const auto pack_watched = [&](size_t layer, const Calibration::Hessians& hessians) {
      if (form_of(layer).kind == Kind::kFloats) return;
      const PackingJob job = job_for(layer, form_of(layer));
      if (const HessianFactor* hessian = hessians(job.form.is_rotated))
        packed[layer] = pack_with(job, *hessian);
    };
    if (calibration_) calibration_->for_each_watched("rounding weights", pack_watched);
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      const Candidate& candidate = candidates_[layer][choices_[layer]];
      report_.layers.push_back({layers_[layer].name(), to_string(candidate.form), candidate.bytes,
                                how_.chooses_forms ? std::optional(candidate.loss) : std::nullopt});
      if (candidate.form.kind != Kind::kFloats && !packed[layer])
        packed[layer] = pack_lazily(job_for(layer, candidate.form));
    }
    calibration_.reset();
    layers_.replace(module_, packed);
    return report_;
  }

 private:
  void require_match(const std::string& pattern) const {
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      if (layers_[layer].matches(pattern)) return;
    }
    fail("{}: no layer with large weights is of the kind '{}', or has such a name{}",
         Option{"weights"}, pattern,
         layers_.size() > 0 ? "; the first is " + layers_[0].name() : "");
  }

  WeightForm palette_of(int bits) const {
    const bool is_rotated = weight_count_ >= kFewestWeightsToRotate;
    return {.kind = Kind::kPalette, .bits = bits, .is_scaled = true, .is_rotated = is_rotated};
  }

  const WeightForm& form_of(size_t layer) const { return candidates_[layer][choices_[layer]].form; }

  PackingJob job_for(size_t layer, WeightForm form) const {
    const Layer& own = layers_[layer];
    form.is_scaled = form.is_scaled && own.has_rows_for_results;
    // A rotation would part a layer from the bytes that it is to read.
    form.is_rotated = form.is_rotated && own.suits_rotation && !how_.quantises_activations;
    PackingJob job{own.weights, suited_to(form, own.weights.shape())};
    if (!form.is_scaled || own.weights.shape().size() != 2) return job;
    if (own.is_looked_up && !form.is_rotated) job.column_scales = ColumnScales::kForOutliers;
    if (calibration_ && calibration_->watches(layer)) job.column_scales = ColumnScales::kForInputs;
    return job;
  }

  Tensor rounded_to(const WeightForm& form, size_t layer,
                    const Calibration::Hessians& hessians) const {
    const PackingJob job = job_for(layer, form);
    return rounded(job, hessians(job.form.is_rotated));
  }

  Candidate candidate_for(size_t layer, const WeightForm& form) const {
    if (form.kind == Kind::kFloats) return {form, layers_[layer].weights.byte_count()};
    const PackingJob job = job_for(layer, form);
    return {job.form, placeholder(job).bytes(form.bits)};
  }

  /// What is chosen among, beside a form that was named, are those that the Neural Engine takes.
  Candidates candidates_for(size_t layer) const {
    std::optional<WeightForm> fixed = how_.chooses_forms ? std::nullopt : std::optional(how_.form);
    for (const auto& [pattern, form] : how_.exceptions) {
      if (layers_[layer].matches(pattern)) fixed = form;
    }
    if (fixed) return {candidate_for(layer, *fixed)};

    std::vector<WeightForm> forms{{}, {Kind::kIntegers, 8}};
    for (const int bits : {6, 4, 3, 2}) {
      if (layers_[layer].suits_palette && (bits != 3 || storage_.has_3_bits))
        forms.push_back(palette_of(bits));
    }
    std::erase_if(forms, [&](const WeightForm& form) {
      return form.bits != 0 && form.bits <= how_.form.bits;
    });
    if (how_.form.bits != 0) forms.push_back(how_.form);
    Candidates candidates;
    for (const WeightForm& form : forms) {
      const Candidate candidate = candidate_for(layer, form);
      if (candidates.empty() || candidate.bytes < candidates.front().bytes)
        candidates.insert(candidates.begin(), candidate);
    }
    return candidates;
  }

  int64_t size_with(const std::vector<size_t>& choices) const {
    std::vector<std::optional<Packed>> packed(layers_.size());
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      const WeightForm& form = candidates_[layer][choices[layer]].form;
      if (form.kind != Kind::kFloats) packed[layer] = placeholder(job_for(layer, form));
    }
    Module trial = module_.clone(folder());
    layers_.replace(trial, packed);
    return storage_.weigh(std::move(trial));
  }

  /// Errors of different layers are nearly independent, so their losses add. `least` is the size of
  /// the output with every layer on its first candidate.
  void estimate_losses(int64_t least) {
    std::vector<double> own_errors(layers_.size());
    const std::vector<Calibration::Cost> costs =
        calibration_.value().cost_of_each([&](size_t layer, const auto& hessians) {
          Tensor weights = rounded_to(palette_of(kTrialBits), layer, hessians);
          own_errors[layer] = error_share(layers_[layer].weights, weights);
          return weights;
        });
    const std::vector<double> losses = with_own_errors(costs, own_errors);
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      for (Candidate& candidate : candidates_[layer])
        candidate.loss = losses[layer] * relative_error(candidate.form.bits);
    }
    report_.curve = allocate(candidates_, kMaxInt).path;
    overhead_ = least - report_.curve.front().bytes;
    for (CompressionReport::Point& point : report_.curve) point.bytes += overhead_;
  }

  Module& module_;
  const Compression& how_;
  const WeightStorage& storage_;
  Layers layers_;
  std::optional<Calibration> calibration_;
  std::vector<Candidates> candidates_;
  std::vector<size_t> choices_;
  int64_t weight_count_ = 0;
  int64_t overhead_ = 0;
  CompressionReport report_;
};

/// Where forms were chosen, that of the most weights, with floats as int8, the mildest. Otherwise
/// the narrowest. Empty if nothing was compressed.
std::string usual_form(const CompressionReport& report, bool were_chosen) {
  constexpr int kFloatBits = 16;
  std::map<std::string, int64_t> counts;
  std::optional<std::pair<int, std::string>> narrowest;
  for (const CompressionReport::Layer& layer : report.layers) {
    const int bits = weight_form_named(layer.form).bits;
    if (bits > 0)
      narrowest =
          std::min(narrowest.value_or(std::pair(bits, layer.form)), std::pair(bits, layer.form));
    counts[bits > 0 ? layer.form : "int8"] += layer.bytes * 8 / (bits > 0 ? bits : kFloatBits);
  }
  if (!narrowest) return {};
  return were_chosen
             ? std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
                   ->first
             : narrowest->second;
}

}  // namespace

CompressionReport compress(Module& module, const Compression& how, const WeightStorage& storage,
                           const Samples& samples, std::optional<double> min_snr,
                           const Progress& progress) {
  if (how.max_bytes && how.named_forms().empty() &&
      storage.weigh(module.clone(folder())) <= *how.max_bytes)
    return {};
  if (how.chooses_forms || how.form != WeightForm()) expand_weights(module);
  // The sizes that are foreseen hold the manifest, and so the longest name that it may get.
  constexpr size_t kLongestFormName = 48;
  module.manifest().applied.weights.assign(kLongestFormName, ' ');
  Compressor compressor(module, how, storage, samples, progress);
  if (how.max_bytes) compressor.fit_into(*how.max_bytes);
  if (!how.max_bytes && how.chooses_forms) compressor.reach_snr(min_snr.value());
  CompressionReport report = compressor.finish();
  module.manifest().applied.weights = usual_form(report, how.chooses_forms);
  return report;
}

}  // namespace pippin
