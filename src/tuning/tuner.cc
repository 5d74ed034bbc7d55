#include "tuning/tuner.h"

#include "base/by_name.h"
#include "base/lists.h"
#include "base/option.h"
#include "compression/activations.h"
#include "ops/classical.h"
#include "tuning/accumulators.h"
#include "tuning/auto_precision.h"
#include "tuning/precision.h"
#include "tuning/quantised.h"
#include "tuning/range_guards.h"
#include "tuning/squares.h"

namespace pippin {

namespace {

/// A smaller model runs as fast on the CPU, so that fp16 gains it nothing.
constexpr double kSmallModel = 1e6;

bool has_doubles(const Model& model) {
  const auto is_double = [](const Port& port) {
    return port.type.is_tensor() && port.type.dtype() == DType::kFloat64;
  };
  return std::ranges::any_of(chain(model.signature.inputs, model.signature.outputs), is_double);
}

bool is_small(const Model& model) {
  double work = 0;
  for_each_node(model.graph, [&](const Node& node) { work += multiply_adds(node); });
  return work < kSmallModel;
}

/// Seeded inputs were the evidence for fp16, so the manifest states what they covered.
void record_assumed_ranges(Model& model, const SampleInputs& samples) {
  const ByName<Port> surveyed(samples.ports(), &Port::name_in_source);
  for (Port& port : model.signature.inputs) {
    const Port* before = surveyed.find(port.name_in_source());
    if (before == nullptr || port.is_state() || port.is_image() ||
        port.info.range_origin > Origin::kAssumed)
      continue;
    if (!port.type.is_tensor() || !is_float(before->type.dtype()) || port.means(Meaning::kMask) ||
        port.info.normalisation)
      continue;
    port.info.range = samples.seeder().range_of(before - samples.ports().data());
    port.info.range_origin = Origin::kAssumed;
  }
}

}  // namespace

/// Why the module cannot gain from fp16, or could lose too much. Empty if the search is to tell.
std::string Tuner::reason_for_fp32(const Module& module) const {
  const std::vector<Model>& functions = module.functions;
  if (numerics_.precision == Precision::kFp32) return {};
  if (std::ranges::any_of(functions, is_classical, &Model::graph))
    return "a classical model's thresholds and features need it; a .mlmodel has Core ML's own "
           "forms for such a model";
  if (numerics_.precision == Precision::kFp16) return {};
  if (std::ranges::any_of(functions, has_doubles)) return "the source computes in doubles";
  if (!numerics_.samples.empty() || !std::ranges::all_of(functions, is_small)) return {};
  for (const Model& model : functions) {
    const auto unknown = std::ranges::find_if_not(model.signature.inputs, has_known_range);
    if (unknown != model.signature.inputs.end())
      return fmt::format("it is too small to gain from fp16, and the range of '{}' is not known",
                         unknown->name);
  }
  return {};
}

Pass Tuner::survey() {
  return {"survey", [this](Module& module) {
            Notices notices;
            if (const std::string reason = reason_for_fp32(module); !reason.empty()) {
              numerics_.precision = Precision::kFp32;
              notices.add("fp32_kept", "the model stays in fp32: {}", reason);
            }
            for (Model& model : module.functions) {
              notices.add(widen_accumulators(model));
              if (numerics_.precision == Precision::kAuto || !to_string(numerics_.weights).empty())
                samples_.try_emplace(model.function, model, numerics_.samples,
                                     numerics_.own_texts.fitted);
            }
            return Diagnostics{.notices = notices};
          }};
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
                                  : lower_by_search(model, samples_.at(model.function), numerics_,
                                                    progress_, plan.emplace());
  const PrecisionReport earlier = report_.value_or(PrecisionReport());
  report_ = {chain(earlier.kept, own.kept), std::min(earlier.fp16_share, own.fp16_share),
             earlier.runs + own.runs, own.is_all_fp32 && (!report_ || earlier.is_all_fp32)};
  const auto samples = samples_.find(model.function);
  if (numerics_.precision == Precision::kAuto && !own.is_all_fp32 && samples->second.are_seeded())
    record_assumed_ranges(model, samples->second);
}

/// One search serves a model at all its shapes, since a layer in two precisions would be stored
/// twice.
Pass Tuner::lower_precision() {
  return {"precision", [this](Module& module) {
            if (!uses_halves()) return Diagnostics();
            std::map<std::string, std::optional<PrecisionPlan>> plans;
            for (const bool with_samples : {true, false}) {
              for (Model& model : module.functions) {
                const bool has_samples =
                    samples_.contains(model.function) && !samples_.at(model.function).are_seeded();
                if (has_samples == with_samples)
                  lower(model, plans[module.manifest().source_of(model.function)]);
              }
            }
            return Diagnostics();
          }};
}

Pass Tuner::compress(std::function<WeightStorage()> storage) {
  return {"compress", [this, storage = std::move(storage)](Module& module) {
            const Compression& how = numerics_.weights;
            if (to_string(how).empty()) return Diagnostics();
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

            Notices notices;
            if (!compression_->is_calibrated && !compression_->layers.empty()) {
              notices.add("not_calibrated",
                          "each weight was rounded by itself; with a few dozen real samples, "
                          "given with {}, rounding errors "
                          "are made to cancel, which loses much less",
                          Option{"inputs"});
            }
            return Diagnostics{.notices = notices};
          }};
}

std::string Tuner::precision() const {
  if (!report_ || report_->is_all_fp32) return "fp32";
  return report_->kept.empty() ? "fp16" : "mixed";
}

}  // namespace pippin
