#include "tuning/tuner.h"

#include "base/lists.h"
#include "base/option.h"
#include "compression/activations.h"
#include "ops/classical.h"
#include "tuning/auto_precision.h"
#include "tuning/precision.h"
#include "tuning/quantised.h"
#include "tuning/squares.h"
#include "verification/judge/bar.h"

namespace pippin {
namespace {

/// The bar of a verification follows the form that the most weights have got. Floats count as int8,
/// the mildest form, unless nothing was compressed.
void record_usual_form(const CompressionReport& report, Applied& applied) {
  constexpr int kFloatBits = 16;
  std::map<std::string, int64_t> weights;
  bool is_compressed = false;
  for (const CompressionReport::Layer& layer : report.layers) {
    const int bits = weight_form_named(layer.form).bits;
    is_compressed |= bits > 0;
    weights[bits > 0 ? layer.form : "int8"] += layer.bytes * 8 / (bits > 0 ? bits : kFloatBits);
  }
  applied.weights.clear();
  if (!is_compressed) return;
  applied.weights =
      std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

Probes Tuner::probes_for(const Model& model) const {
  Probes probes = numerics_.probes;
  std::erase_if(probes.ranges, [&](const auto& range) {
    return !model.function.empty() &&
           std::ranges::count(model.signature.inputs, range.first, &Port::name_in_source) == 0;
  });
  return probes;
}

Pass Tuner::survey() {
  return each_function("survey", [this](Model& model) {
    if (is_classical(model.graph) && numerics_.precision != Precision::kFp32) {
      numerics_.precision = Precision::kFp32;
      model.notices.add(
          "fp32_kept",
          "a classical model's thresholds and features need fp32, so it is kept; a .mlmodel has "
          "Core ML's own forms for it");
    }
    if (numerics_.precision == Precision::kAuto || !to_string(numerics_.weights).empty())
      samples_.try_emplace(model.function, model, probes_for(model));
  });
}

Pass Tuner::unquantise() {
  return each_function("unquantise", [this](Model& model) {
    if (uses_halves() && drop_dynamic_quantisation(model.graph)) {
      model.notices.add(
          "activations_in_floats",
          "the source quantises its activations at run time; they stay in floats, and the weights "
          "stay quantised. {} keeps that rounding",
          Option{"precision", "fp32"});
    }
    move_levels_as_floats(model.graph);
  });
}

Pass Tuner::widen() {
  return each_function("widen", [this](Graph& graph) {
    if (numerics_.precision == Precision::kFp32) compute_in_fp32(graph);
  });
}

void Tuner::lower(Model& model, std::optional<PrecisionPlan>& plan) {
  scale_before_squaring(model.graph);
  const PrecisionReport own = plan || numerics_.precision == Precision::kFp16
                                  ? lower_by_plan(model, plan.value_or(PrecisionPlan()))
                                  : lower_by_search(model, samples_.at(model.function),
                                                    numerics_.min_snr, progress_, plan.emplace());
  const PrecisionReport earlier = report_.value_or(PrecisionReport());
  report_ = {chain(earlier.kept, own.kept), std::min(earlier.fp16_share, own.fp16_share),
             earlier.runs + own.runs};
}

/// One search serves a model at all its shapes, since a layer in two precisions would be stored
/// twice.
Pass Tuner::lower_precision() {
  return {"precision", [this](Module& module) {
            if (!uses_halves()) return Obstacles();
            std::map<std::string, std::optional<PrecisionPlan>> plans;
            for (const bool with_samples : {true, false}) {
              for (Model& model : module.functions) {
                const bool has_samples =
                    samples_.contains(model.function) && !samples_.at(model.function).are_seeded();
                if (has_samples == with_samples)
                  lower(model, plans[module.manifest().source_of(model.function)]);
              }
            }
            return Obstacles();
          }};
}

Pass Tuner::compress(std::function<WeightStorage()> storage) {
  return {"compress", [this, storage = std::move(storage)](Module& module) {
            const Compression& how = numerics_.weights;
            if (to_string(how).empty()) return Obstacles();
            const WeightStorage format = storage();
            refuse_unless(format.weigh || !how.chooses_forms,
                          "this output's size cannot be foreseen, so name a form with {}",
                          Option{"weights"});
            std::optional<double> int8_share;
            if (how.quantises_activations)
              int8_share = quantise_activations(module, samples_, progress_);
            compression_ =
                pippin::compress(module, how, format, samples_, numerics_.min_snr, progress_);
            compression_->int8_share = int8_share;
            if (how.chooses_forms) record_usual_form(*compression_, module.manifest().applied);
            if (!compression_->is_calibrated && !compression_->layers.empty()) {
              module.main().notices.add(
                  "not_calibrated",
                  "each weight was rounded by itself; with a few dozen real samples, "
                  "given with {}, rounding errors "
                  "are made to cancel, which loses much less",
                  Option{"inputs"});
            }
            return Obstacles();
          }};
}

std::string Tuner::precision() const {
  if (!report_) return "fp32";
  return report_->kept.empty() ? "fp16" : "mixed";
}

}  // namespace pippin
