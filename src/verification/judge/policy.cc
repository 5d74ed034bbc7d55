#include "verification/judge/policy.h"

#include <cmath>

#include "compression/rounding/form.h"
#include "ops/quantize.h"

namespace pippin {
namespace {

using Loss = Policy::Loss;

/// One rounding to fp16 leaves 73 dB, and a deep network 40 to 60.
constexpr double kFp16Snr = 30;
/// A last-digit difference can move a value to the next level, in any two correct runtimes.
constexpr double kQuantisedSnr = 20;
/// The search for a precision leaves this much for the inputs that it did not see.
constexpr double kHeadroom = 10;
/// Two runs that round independently differ by twice the noise of either, and chance adds to that.
constexpr double kOverOwnNoise = 4;
/// Below it, an output has little to do with the source's.
constexpr double kLeastSnr = 6;
/// Compressed detectors whose logits reach this on seeded pictures keep their detections on photos.
constexpr double kTrustedDenseSnr = 25;

/// In the order of `Measure`. The bars for fp16 are what an error of 30 dB amounts to.
constexpr auto kMeasures = std::to_array<MeasureRow>({
    {"equal", "", 0},
    {"SNR", "{:.1f} dB", INFINITY},
    // In nats. 0.003 is an error of about 0.1 in the logits. At 0.5, text has become incoherent.
    {"divergence", "{:.2g}", 0, 1, 0.003, 0.5},
    // The three shares lie below a tenth of the results, from which on a fault counts as harmful.
    {"sure labels changed", "{:.1f}%", 0, 2, 0.05, 0.08, 10},
    {"detections missed or spurious", "{:.1f}%", 0, 2, 0.05, 0.08, 16},
    {"overlap", "{:.1f}%", 1, 2, 0.95, 0.92, 16},
    // Sentences that say the same lie at about 0.9 from each other.
    {"cosine", "{:.5f}", 1, 1, 0.9995, 0.95},
    // On a picture of 256 pixels. Trained models of poses are themselves off by about 5.
    {"keypoint error", "{:.2f} pixels", 0, 2, 1, 4},
    // 1 dB is the usual limit of what can be heard, and 4 dB that of a fair speech codec.
    {"log-spectral distance", "{:.2f} dB", 0, 2, 1, 4},
    {"same top label", "{:.1f}%", 1},
    {"source's perplexity", "{:.4g}", 0},
    {"perplexity", "{:.4g}", 0},
});

/// Where nothing tells what a tensor is for: what weights of so many bits usually leave of it, less
/// a margin.
double compressed_snr(int bits) {
  if (bits >= 8) return 20;
  if (bits >= 6) return 17;
  return bits >= 4 ? 14 : 12;
}

bool has_halves(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    const Type& type = node.output().type();
    found = found || (type.is_tensor() && is_float(type.dtype()) && bit_width(type.dtype()) <= 16);
  });
  return found;
}

Policy usual_policy(const Model& source, const Model& converted) {
  constexpr int kBitsOfActivations = 6;  // Bytes for activations cost about as much.
  const std::string& form = converted.manifest.applied.weights;
  const bool source_rounds = quantises_activations(source.graph);
  const bool rounds_more = !source_rounds && quantises_activations(converted.graph);
  if (!form.empty() || rounds_more) {
    const int bits = form.empty() ? kBitsOfActivations : weight_form_named(form).bits;
    return {Loss::kCompressed,
            compressed_snr(rounds_more ? std::min(bits, kBitsOfActivations) : bits)};
  }
  if (source_rounds) return {Loss::kQuantised, kQuantisedSnr};
  if (has_halves(source.graph) || has_halves(converted.graph)) return {Loss::kHalf, kFp16Snr};
  return {Loss::kNone, kFp32Snr};
}

}  // namespace

const MeasureRow& row_of(Measure measure) { return kMeasures.at(static_cast<size_t>(measure)); }

Policy Policy::between(const Model& source, const Model& converted,
                       std::optional<double> given_snr) {
  const Policy usual = usual_policy(source, converted);
  return given_snr ? Policy{usual.loss, *given_snr, /*is_given=*/true} : usual;
}

Policy Policy::for_fp16_trials(const Graph& graph, std::optional<double> given_snr) {
  return {quantises_activations(graph) ? Loss::kQuantised : Loss::kHalf,
          given_snr.value_or(kFp16Snr + kHeadroom), given_snr.has_value()};
}

Policy Policy::above_own_noise(double strain) const {
  if (is_given || !std::isfinite(strain)) return *this;
  return {loss, std::max(snr - 10 * std::log10(std::max(kOverOwnNoise * strain, 1.0)), kLeastSnr)};
}

Verdict Policy::verdict_on(const Reading& reading) const {
  const MeasureRow& row = row_of(reading.measure);
  const double distance = reading.distance / std::max({reading.count, row.least_count, 1.0});
  const bool is_perplexity = reading.measure >= Measure::kSourcePerplexity;
  const double figure = is_perplexity   ? std::exp(distance)
                        : row.ideal > 0 ? row.ideal - distance
                                        : distance;
  const double slack = std::pow(10, (kFp16Snr - snr) / 10 / row.exponent);
  const double bar =
      is_compressed() ? row.compressed_bar : row.ideal + (row.half_bar - row.ideal) * slack;
  return {reading.measure, figure, bar, reading.where,
          goes_by_task() ? reading.weight : Weight::kInforms};
}

Verdict Policy::verdict_on_dense(double found_snr, std::string where) const {
  if (!is_compressed() || is_given) return {Measure::kSnr, found_snr, snr, std::move(where)};
  if (found_snr < kLeastSnr) return {Measure::kSnr, found_snr, kLeastSnr, std::move(where)};
  return {Measure::kSnr, found_snr, kTrustedDenseSnr, std::move(where), Weight::kProxy};
}

double Policy::guard_snr() const { return is_compressed() ? kLeastSnr : snr; }

double Policy::tie() const { return std::pow(10, -(snr + kHeadroom) / 20); }

bool quantises_activations(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || node.as<Quantize>() != nullptr; });
  return found;
}

}  // namespace pippin
