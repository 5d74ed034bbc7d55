#include "verification/judge/bar.h"

#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr double kFp32Snr = 60;
constexpr double kFp16Snr = 30;
/// A last-digit difference can move a value to the next level, in any two correct runtimes.
constexpr double kQuantisedSnr = 20;
/// For mixed widths.
constexpr int kUsualBits = 4;

/// The first digit in a form's name is its number of bits.
double compressed_snr(const std::string& form) {
  const size_t digit = form.find_first_of("12345678");
  const int bits = digit != std::string::npos ? form[digit] - '0' : kUsualBits;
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

Bar default_bar(const Model& source, const Model& converted) {
  const std::string form = converted.manifest.applied.weights;
  const bool rounds_more =
      quantises_activations(converted.graph) && !quantises_activations(source.graph);
  if (!form.empty() && form != source.manifest.applied.weights)
    return {Bar::Loss::kCompressed,
            std::min(compressed_snr(form), compressed_snr(rounds_more ? "6" : "8"))};
  if (quantises_activations(source.graph)) return {Bar::Loss::kQuantised, kQuantisedSnr};
  if (quantises_activations(converted.graph)) return {Bar::Loss::kCompressed, compressed_snr("6")};
  if (has_halves(source.graph) || has_halves(converted.graph)) return {Bar::Loss::kHalf, kFp16Snr};
  return {Bar::Loss::kNone, kFp32Snr};
}

class Unrounder : public Rewriter {
 public:
  Unrounder() : Rewriter(folder()) {}

 private:
  Values visit(const Node& old, const Values& inputs) override {
    if (old.as<Dequantize>() == nullptr || inputs[0].produced_by<Quantize>() == nullptr)
      return copy(old, inputs);
    const Value levels = inputs[0];
    const auto offset = [&](Value zero) {
      return zero ? cast(spread_blocks(zero, levels), DType::kFloat32)
                  : builder().scalar(0, DType::kFloat32);
    };
    const auto step = [&](Value scale) {
      return cast(spread_blocks(scale, levels), DType::kFloat32);
    };
    const Value steps = cast(levels.operand(0), DType::kFloat32) / step(levels.operand(1));
    const Value exact = clip(steps + offset(levels.operand(2)), lowest_value(levels.dtype()),
                             highest_value(levels.dtype()));
    const Value centred = exact - offset(inputs.size() > 2 ? inputs[2] : Value());
    return {cast(centred * step(inputs[1]), old.output().dtype())};
  }
};

}  // namespace

Bar bar_for(const Model& source, const Model& converted, std::optional<double> given_snr) {
  const Bar usual = default_bar(source, converted);
  return given_snr ? Bar{usual.loss, *given_snr, /*is_given=*/true} : usual;
}

bool quantises_activations(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || node.as<Quantize>() != nullptr; });
  return found;
}

Graph without_rounding(const Graph& graph) { return Unrounder().run(graph); }

}  // namespace pippin
