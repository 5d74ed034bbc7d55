#include "verification/judge/unrounded.h"

#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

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

Graph without_rounding(const Graph& graph) { return Unrounder().run(graph); }

}  // namespace pippin
