#include "targets/coreml/program/attention_forms.h"

#include "base/lists.h"
#include "formats/coreml/program/write/write.h"
#include "ir/rewriter.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "passes/patterns.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool has_node(const Graph& graph, bool (*matches)(const Node& node)) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || matches(node); });
  return found;
}

bool is_softmax(Value x) { return x.produced_by<Softmax>() != nullptr; }

bool takes_softmax_transposed(const Node& node) {
  const auto* op = node.as<MatMul>();
  return op != nullptr && op->transpose_b && is_softmax(node.input(1)) &&
         !is_softmax(node.input(0)) && node.input(1).type().is_ranked() && node.input(1).rank() > 2;
}

/// The scores' product gets its queries untransposed too.
Values untransposed(const Node& node) {
  const auto* op = node.as<MatMul>();
  if (op == nullptr) return {};
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (takes_softmax_transposed(node))
    return {swap_axes(matmul(b, op->transpose_a ? a : swap_axes(a, -1, -2)), -1, -2)};
  if (!op->transpose_a) return {};
  return {node.builder().add(MatMul{.transpose_b = op->transpose_b}, swap_axes(a, -1, -2), b)};
}

/// The last axis that has a fixed size and can be cut.
std::optional<int64_t> axis_to_cut(Value x) {
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (x.dim(axis).is_static() && x.dim(axis).value() > 1) return axis;
  }
  return std::nullopt;
}

bool is_product(Value x) { return x.produced_by<MatMul>() != nullptr; }

bool is_scaled_product(Value x) {
  const bool is_scaled = is(x, Binary::Kind::kMul) || is(x, Binary::Kind::kDiv);
  return is_product(x) || (is_scaled && std::ranges::any_of(x.producer()->inputs, is_product));
}

bool is_softmax_of_batched_scores(const Node& node) {
  if (node.as<Softmax>() == nullptr || !is(node.input(0), Binary::Kind::kAdd)) return false;
  const Value scores = node.input(0);
  return std::ranges::any_of(scores.producer()->inputs, is_scaled_product) &&
         coreml::has_large_attention_batch(scores.type());
}

Values interrupted(const Node& node) {
  if (!is_softmax_of_batched_scores(node)) return {};
  const Value scores = node.input(0);
  const std::optional<int64_t> axis = axis_to_cut(scores);
  if (!axis) return {};
  const int64_t size = scores.dim(*axis).value();
  const Values halves = split(scores, *axis, {size / 2, size - size / 2});
  return {node.builder().add(node.op, concat(halves, *axis))};
}

}  // namespace

bool has_transposed_attention(const Graph& graph) {
  return has_node(graph, takes_softmax_transposed);
}

void untranspose_attention(Graph& graph) {
  if (has_transposed_attention(graph)) apply_rule(graph, folder(), untransposed);
}

void interrupt_batched_attention(Graph& graph) {
  if (has_node(graph, is_softmax_of_batched_scores)) apply_rule(graph, folder(), interrupted);
}

}  // namespace pippin
