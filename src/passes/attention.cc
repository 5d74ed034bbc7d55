#include "passes/attention.h"

#include <cmath>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "passes/simplify.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool is(Value x, Binary::Kind kind) {
  return x.produced_by<Binary>() != nullptr && x.produced_by<Binary>()->kind == kind;
}

/// x without the constant factors on it, which go into `scale`.
Value unscaled(Value x, double& scale) {
  while (is(x, Binary::Kind::kMul) || is(x, Binary::Kind::kDiv)) {
    const bool divides = is(x, Binary::Kind::kDiv);
    const size_t side = !divides && x.operand(0).scalar() ? 0 : 1;
    const double factor = x.operand(side).scalar().value_or(0);
    if (factor == 0 || x.operand(1 - side).type() != x.type()) break;
    scale *= divides ? 1 / factor : factor;
    x = x.operand(1 - side);
  }
  return x;
}

Dims batch_of(Value x) { return sublist(x.shape(), 0, x.rank() - 2); }

Value as_attention(Value scores, Value mask, Value values) {
  double scale = 1;
  const Value product = unscaled(scores, scale);
  const auto* op = product.produced_by<MatMul>();
  if (op == nullptr || op->transpose_a || !product.has_one_use() || product.rank() < 3) return {};
  if (mask && mask.rank() > product.rank()) return {};
  Value queries = unscaled(product.operand(0), scale);
  Value keys = unscaled(product.operand(1), scale);
  if (batch_of(keys) != batch_of(queries) || batch_of(values) != batch_of(queries) ||
      !queries.dim(-1).is_static())
    return {};
  if (!op->transpose_b) keys = swap_axes(keys, -1, -2);
  for (int64_t axis = -1; mask && axis >= -mask.rank(); --axis) {
    if (scores.dim(axis) == 1 && mask.dim(axis) != 1) return {};
  }
  if (mask && (mask.rank() == 0 || mask.dim(-1) == 1)) return {};

  // The op has a scale of its own, which a model's constants spell only to their precision.
  const double rest = scale * std::sqrt(static_cast<double>(queries.dim(-1).value()));
  const double tolerance = queries.dtype() == DType::kFloat16 ? 0x1p-10 : 0x1p-22;
  if (std::abs(rest - 1) > tolerance) queries = queries * rest;
  return scores.builder().add(Attention{}, queries, keys, values,
                              mask ? with_rank(mask, scores.rank()) : mask);
}

Values fuse_one(const Node& node) {
  const auto* op = node.as<MatMul>();
  const Value weights = node.input(0);
  const auto* softmax = weights.produced_by<Softmax>();
  if (op == nullptr || op->transpose_a || op->transpose_b || softmax == nullptr) return {};
  if (softmax->axis != weights.rank() - 1 || !weights.has_one_use()) return {};
  Value scores = weights.operand(0);
  Value fused = as_attention(scores, {}, node.input(1));
  // Masks that are added one after the other are first added to each other.
  Value sum;
  while (!fused && is(scores, Binary::Kind::kAdd) && scores.has_one_use()) {
    fused = as_attention(scores.operand(0), add_if_given(scores.operand(1), sum), node.input(1));
    if (!fused)
      fused = as_attention(scores.operand(1), add_if_given(scores.operand(0), sum), node.input(1));
    sum = add_if_given(scores.operand(1), sum);
    scores = scores.operand(0);
  }
  return fused ? Values{fused} : Values{};
}

}  // namespace

void fuse_attention(Graph& graph) {
  if (apply_rule(graph, folder(), fuse_one)) apply_rule(graph, folder(), simplify);
}

}  // namespace pippin
