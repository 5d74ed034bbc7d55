#include "tuning/quantised.h"

#include <unordered_map>

#include "ir/builder.h"
#include "ir/rewriter.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "passes/patterns.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr int kLongestStretch = 64;

bool has_dequantize(const Graph& graph) {
  bool found = false;
  for_each_node(graph,
                [&](const Node& node) { found = found || node.as<Dequantize>() != nullptr; });
  return found;
}

/// How many of the first inputs the node picks its results from, if it commutes with a rising map.
size_t picked_inputs(const Node* node) {
  if (node == nullptr || !node->input(0) || !node->input(0).type().is_ranked()) return 0;
  if (node->op.has(kMovesAllInputs)) return node->inputs.size();
  const auto* pool = node->as<Pool>();
  return node->op.has(kMovesFirstInput) || (pool != nullptr && pool->kind == Pool::Kind::kMax) ? 1
                                                                                               : 0;
}

/// Dequantises with one scale, as early as it can.
struct EarlyDequantiser {
  Value scale;
  Value zero;
  std::unordered_map<Value, Value> done = {};
  bool reads_activations = false;

  Value real_of(Value levels, int depth = 0) {
    if (done.contains(levels)) return done.at(levels);
    const Node* node = levels.producer();
    const size_t picked = depth < kLongestStretch ? picked_inputs(node) : 0;
    if (picked == 0) {
      reads_activations = reads_activations || levels.constant() == nullptr;
      return dequantize(levels, scale, zero);
    }
    Values inputs = node->inputs;
    for (size_t i = 0; i < picked; ++i) inputs[i] = real_of(inputs[i], depth + 1);
    const Values results = levels.builder().add_node(node->op, inputs);
    for (size_t i = 0; i < results.size(); ++i) done[node->output(i)] = results[i];
    return done.at(levels);
  }
};

Values dequantise_early(const Node& node) {
  const Value levels = node.input(0);
  if (node.as<Dequantize>() == nullptr || picked_inputs(levels.producer()) == 0) return {};
  const Value scale = node.input(1);
  const Value zero = node.input(2);
  if (!(scale.scalar() > 0.0) || (zero && !zero.scalar()) || !is_integer(levels.dtype()) ||
      bit_width(levels.dtype()) > 8)
    return {};
  EarlyDequantiser early{scale, zero};
  const Value real = early.real_of(levels);
  if (!early.reads_activations) return {real};
  // A layer computes in integers only if it reads straight from a Dequantize.
  return {dequantize(quantize(real, scale, zero, levels.dtype()), scale, zero)};
}

/// The Quantize with a computed scale whose zero point the Dequantize that makes x takes off again.
const Node* dynamic_rounding_behind(Value x) {
  if (x.produced_by<Dequantize>() == nullptr || x.operand(0).produced_by<Quantize>() == nullptr)
    return nullptr;
  const Node* rounding = x.operand(0).producer();
  const Value scale = before_reshapes(rounding->input(1));
  const bool follows_data =
      scale.producer() != nullptr && scale.constant() == nullptr && scale.size() == 1;
  return follows_data && rounding->input(2) == x.operand(2) ? rounding : nullptr;
}

bool holds_only_ones(Value x) {
  return x.constant() != nullptr && all_equal(x.constant()->load().to_doubles(), 1.0);
}

/// For `sums` of products of levels, which the scales of both operands then multiply.
Value scaled_product(Value sums, Value scales) {
  while (sums.produced_by<Cast>() != nullptr) sums = sums.operand(0);
  const bool is_conv = sums.produced_by<Conv>() != nullptr;
  if ((!is_conv && sums.produced_by<MatMul>() == nullptr) || !is(scales, Binary::Kind::kMul))
    return {};
  const Node* rounding = dynamic_rounding_behind(sums.operand(0));
  const Value weights = sums.operand(1);
  if (rounding == nullptr || weights.produced_by<Dequantize>() == nullptr || !is_weight(weights) ||
      !holds_only_ones(weights.operand(1)) || !holds_only_ones(sums.operand(0).operand(1)))
    return {};

  const size_t side = scales.operand(0).constant() != nullptr ? 0 : 1;
  const Value scale = scales.operand(side);
  const bool suits_weights =
      scale.constant() != nullptr &&
      (scale.size() == 1 || (!is_conv && scale.shape() == Dims{weights.dim(-1)}));
  if (!suits_weights ||
      before_reshapes(scales.operand(1 - side)) != before_reshapes(rounding->input(1)))
    return {};
  const Value zero = weights.operand(2);
  const int64_t axis = is_conv ? 0 : -1;
  const Value spread = zero && zero.size() != 1 ? expand(flatten(scale), {zero.size()}) : scale;
  return sums.builder().add(sums.producer()->op, rounding->input(0),
                            dequantize(weights.operand(0), spread, zero, axis));
}

Value without_dynamic_rounding(const Node& node) {
  const Value y = node.output();
  if (const Node* rounding = dynamic_rounding_behind(y))
    return rounding->input(1) == node.input(1) ? rounding->input(0) : Value();
  if (!is(y, Binary::Kind::kMul)) return {};
  const Value product = scaled_product(node.input(0), node.input(1));
  return product ? product : scaled_product(node.input(1), node.input(0));
}

}  // namespace

void move_levels_as_floats(Graph& graph) {
  if (has_dequantize(graph)) apply_rule(graph, folder(), dequantise_early);
}

bool drop_dynamic_quantisation(Graph& graph) {
  if (!has_dequantize(graph)) return false;
  bool has_dropped = false;
  apply_rule(graph, folder(), [&](const Node& node) -> Values {
    const Value plain = without_dynamic_rounding(node);
    if (!plain || plain.type() != node.output().type()) return {};
    has_dropped = true;
    return {plain};
  });
  return has_dropped;
}

}  // namespace pippin
