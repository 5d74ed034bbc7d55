#include "passes/attention.h"

#include <cmath>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "passes/patterns.h"
#include "passes/simplify.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// The parts of an attention that is spelled out.
struct Match {
  Attention op;
  Value queries;
  Value keys;
  Value values;
  Value mask;

  Value fused() const { return queries.builder().add(op, queries, keys, values, mask); }
};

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

/// Whether adding the mask surely leaves the shape of the scores as it is.
bool stays_within(Value mask, Value scores) {
  if (mask.rank() == 0 || mask.rank() > scores.rank() || mask.dim(-1) == 1) return false;
  for (int64_t axis = -1; axis >= -mask.rank(); --axis) {
    if (scores.dim(axis) == 1 && mask.dim(axis) != 1) return false;
  }
  return true;
}

/// Keys that are given transposed, as rows. PyTorch transposes them with their heads in the batch.
Value keys_as_rows(Value columns) {
  const Value turned = before_reshapes(columns);
  const auto* op = turned.produced_by<Transpose>();
  const int64_t rank = op != nullptr ? std::ssize(op->perm) : 0;
  const bool undoes = rank >= 2 && op->perm == chain(iota(0, rank - 2), {rank - 1, rank - 2}) &&
                      columns.type().is_static() && turned.dim(-1) == columns.dim(-1) &&
                      turned.dim(-2) == columns.dim(-2);
  if (!undoes) return swap_axes(columns, -1, -2);
  return reshape(before_reshapes(turned.operand(0)),
                 chain(batch_of(columns), {columns.dim(-1), columns.dim(-2)}));
}

std::optional<Match> match_scores(Value scores, Value mask, Value values) {
  Attention op{.scale = 1};
  Value product = unscaled(scores, op.scale);
  if (is(product, Unary::Kind::kTanh) && product.has_one_use() && op.scale > 0) {
    op.cap = op.scale;
    product = unscaled(product.operand(0), op.scale);
  }
  const auto* how = product.produced_by<MatMul>();
  if (how == nullptr || how->transpose_a || !product.has_one_use() || product.rank() < 3) return {};
  if (!scores.has_one_use() || (mask && !stays_within(mask, scores))) return {};
  const Value queries = unscaled(product.operand(0), op.scale);
  const Value keys = unscaled(product.operand(1), op.scale);
  if (batch_of(keys) != batch_of(queries) || batch_of(values) != batch_of(queries)) return {};
  if (!std::isnormal(static_cast<float>(op.scale))) return {};
  return Match{op, queries, how->transpose_b ? keys : keys_as_rows(keys), values, mask};
}

/// `weights` are the node's first input, or the softmax that it guards.
std::optional<Match> match(const Node& node, Value weights) {
  const auto* op = node.as<MatMul>();
  const auto* softmax = weights.produced_by<Softmax>();
  if (op == nullptr || op->transpose_a || op->transpose_b || softmax == nullptr) return {};
  if (!node.output().type().is_ranked()) return {};
  if (softmax->axis != weights.rank() - 1 || !node.input(0).has_one_use()) return {};
  const Value values = node.input(1);
  Value scores = weights.operand(0);
  std::optional<Match> found = match_scores(scores, {}, values);
  // Masks that are added one after the other are first added to each other.
  Value sum;
  while (!found && is(scores, Binary::Kind::kAdd) && scores.has_one_use()) {
    found = match_scores(scores.operand(0), add_if_given(scores.operand(1), sum), values);
    if (!found)
      found = match_scores(scores.operand(1), add_if_given(scores.operand(0), sum), values);
    sum = add_if_given(scores.operand(1), sum);
    scores = scores.operand(0);
  }
  return found;
}

/// Whether the mask is a constant that hides just the keys after each query.
bool is_causal(const Match& found) {
  constexpr double kHidden = -1e30;  // No score can make up for it.
  const Dim& keys = found.keys.dim(-2);
  const Value mask = found.mask;
  if (!mask || mask.constant() == nullptr || mask.dim(-1) != keys) return false;
  if (mask.size() != found.queries.dim(-2) * keys || mask.rank() < 2 || mask.dim(-2) != keys)
    return false;
  const int64_t width = keys.value();
  const std::vector<float> numbers = mask.constant()->load().to_vector<float>();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (i % width <= i / width ? numbers[i] != 0 : !(numbers[i] <= kHidden)) return false;
  }
  return true;
}

Values as_plain_attention(const Node& node) {
  std::optional<Match> found = match(node, node.input(0));
  if (!found || found->op.cap > 0 || !found->queries.dim(-1).is_static()) return {};
  // The op has a scale of its own, which a model's constants spell only to their precision.
  Value& queries = found->queries;
  const double rest = found->op.scale * std::sqrt(static_cast<double>(queries.dim(-1).value()));
  const double tolerance = queries.dtype() == DType::kFloat16 ? 0x1p-10 : 0x1p-22;
  if (std::abs(rest - 1) > tolerance) queries = queries * rest;
  if (found->mask) found->mask = with_rank(found->mask, queries.rank());
  found->op = {};
  return {found->fused()};
}

Value with_attributes(Match found) {
  const Value keys = shared_heads(found.keys);
  const Value values = shared_heads(found.values);
  if (keys && values && keys.dim(1) == values.dim(1)) {
    found.keys = keys;
    found.values = values;
  }
  found.op.causal = is_causal(found);
  if (found.op.causal) found.mask = {};
  return found.fused();
}

Values as_any_attention(const Node& node) {
  if (node.as<MatMul>() == nullptr) return {};
  const Value guarded = guarded_softmax(node.input(0));
  if (guarded && guarded.data().uses > 2) return {};
  std::optional<Match> found = match(node, guarded ? guarded : node.input(0));
  if (!found) return {};
  found->op.zeroes_blind = guarded && found->mask;
  return {with_attributes(*found)};
}

}  // namespace

Value shared_heads(Value x) {
  if (x.rank() != 4 || x.produced_by<Reshape>() == nullptr) return {};
  const Value runs = x.operand(0);
  if (runs.produced_by<Expand>() == nullptr && runs.produced_by<Tile>() == nullptr) return {};
  const Value once = runs.operand(0);
  if (!once.type().is_ranked() || once.rank() != 5 || runs.rank() != 5) return {};
  const Dim& heads = once.dim(1);
  const bool repeats = heads.is_static() && runs.dim(2).is_static() &&
                       once.shape() == Dims{x.dim(0), heads, 1, x.dim(2), x.dim(3)} &&
                       runs.shape() == Dims{x.dim(0), heads, runs.dim(2), x.dim(2), x.dim(3)};
  return repeats ? squeeze(once, {2}) : Value();
}

Value guarded_softmax(Value x) {
  const bool is_guard = x.produced_by<Select>() != nullptr && x.operand(1).scalar() == 0 &&
                        is(x.operand(0), Unary::Kind::kIsNan) &&
                        x.operand(0).operand(0) == x.operand(2);
  return is_guard && x.operand(2).produced_by<Softmax>() != nullptr ? x.operand(2) : Value();
}

Value recognise_attention(const Node& node) {
  const std::optional<Match> found = match(node, node.input(0));
  return found ? with_attributes(*found) : Value();
}

void recognise_all_attention(Graph& graph) {
  apply_rule(graph, folder(), simplify);
  if (apply_rule(graph, folder(), as_any_attention)) apply_rule(graph, folder(), simplify);
}

void fuse_attention(Graph& graph) {
  if (apply_rule(graph, folder(), as_plain_attention)) apply_rule(graph, folder(), simplify);
}

}  // namespace pippin
