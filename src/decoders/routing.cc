#include "decoders/routing.h"

#include <algorithm>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "passes/patterns.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// A value that is zero exactly where x is.
Value before_casts_of_truth(Value x) {
  const auto keeps_truth = [&] {
    return x.produced_by<Cast>() != nullptr ||
           (x.produced_by<Select>() != nullptr && x.operand(1).scalar() == 1.0 &&
            x.operand(2).scalar() == 0.0);
  };
  while (keeps_truth()) x = x.operand(0);
  return x;
}

/// Whether it finds [choice, token] for one expert, in the one-hot form of a router's best scores.
/// Then no token is found twice.
bool picks_tokens(const Node& node) {
  if (node.as<NonZero>() == nullptr || !node.input(0).type().is_static()) return false;
  const Value own = before_casts_of_truth(node.input(0));
  const auto* pick = own.produced_by<Gather>();
  if (pick == nullptr || pick->axis != 0 || own.operand(1).rank() != 0) return false;
  const auto* turn = own.operand(0).produced_by<Transpose>();
  if (turn == nullptr || turn->perm != Ints{2, 1, 0}) return false;
  const Value is_chosen = before_casts_of_truth(own.operand(0).operand(0));
  if (!is(is_chosen, Binary::Kind::kEqual) || is_chosen.operand(1).constant() == nullptr ||
      is_chosen.operand(1).size() != is_chosen.operand(1).dim(-1))
    return false;
  Value chosen = before_reshapes(is_chosen.operand(0));
  // A one-hot encoding counts a negative index from the end.
  if (chosen.produced_by<Select>() != nullptr && is(chosen.operand(0), Binary::Kind::kLess) &&
      chosen.operand(0).operand(0) == chosen.operand(2) &&
      chosen.operand(0).operand(1).scalar() == 0.0)
    chosen = chosen.operand(2);
  const auto* best = chosen.produced_by<TopK>();
  return best != nullptr && best->axis == 1 && chosen == chosen.producer()->output(1) &&
         chosen.shape() == sublist(is_chosen.shape(), 0, 2);
}

/// Whether the node leaves the positions along an axis of this size apart, and in their order.
bool keeps_rows(const Node& node, const Dim& rows) {
  const auto has_rows = [&](Value x) { return x && contains(x.shape(), rows); };
  if (node.as<ShapeOf>() != nullptr) return true;
  if (!std::ranges::all_of(node.outputs(), has_rows)) return false;
  const Value x = node.input(0);
  if (node.op.has(kElementwise) || node.as<Transpose>() != nullptr || node.as<Expand>() != nullptr)
    return true;
  if (node.op.has(kKeepsOrder)) {
    const auto before_rows = [&](const Dims& shape) {
      return product({shape.begin(), std::ranges::find(shape, rows)});
    };
    return before_rows(x.shape()) == before_rows(node.output().shape());
  }
  if (node.as<Gather>() != nullptr) return !has_rows(x);
  if (node.as<MatMul>() != nullptr || node.as<Linear>() != nullptr)
    return !has_rows(node.input(1)) && x.dim(-1) != rows;
  const AxisMap axes = node.facts().axes;
  return axes.data_inputs > 0 && !axes.per_axis_input &&
         !contains(pick(x.shape(), axes.worked), rows);
}

class RoutingRewriter : public Rewriter {
 public:
  RoutingRewriter() : Rewriter(folder()) {}

 private:
  struct Expert {
    Dim rows;         ///< How many tokens chose it, in the old graph.
    Values columns;   ///< For each token, which of its choices that was, and its own number.
    Value is_chosen;  ///< For each token.
  };

  Values visit(const Node& old, const Values& inputs) override {
    if (picks_tokens(old)) return {all_tokens(old, inputs[0])};
    const Expert* expert = expert_of(old);
    if (expert == nullptr) return copy(old, inputs);
    if (old.as<ScatterElements>() != nullptr) return {added(old, inputs, *expert)};
    refuse_unless(keeps_rows(old, expert->rows), "it mixes the tokens that chose an expert");
    return splits_coordinates(old) ? expert->columns : copy(old, inputs);
  }

  const Expert* expert_of(const Node& old) const {
    for (const Value x : dependencies(old)) {
      if (!x.type().is_ranked() || x.type().is_static()) continue;
      for (const Expert& expert : experts_) {
        if (contains(x.shape(), expert.rows)) return &expert;
      }
    }
    return nullptr;
  }

  static bool splits_coordinates(const Node& old) {
    const auto* op = old.as<Split>();
    if (op == nullptr || op->axis != 1 || op->sizes != Ints{1, 1}) return false;
    Value x = old.input(0);
    while (x.produced_by<Transpose>() != nullptr) x = x.operand(0);
    return x.produced_by<NonZero>() != nullptr;
  }

  Value all_tokens(const Node& old, Value choices) {
    const DType dtype = old.output().dtype();
    const Value ones = cast(cast(choices, DType::kBool), DType::kFloat32);
    const Value choice = cast(unsqueeze(arg_max(ones, 0), {1}), dtype);
    const Value token = unsqueeze(arange(builder(), choices.dim(1), dtype), {1});
    experts_.push_back({old.output().dim(0), {choice, token}, greater(reduce_max(ones, {0}), 0)});
    return concat({choice, token}, 1);
  }

  Value added(const Node& old, const Values& inputs, const Expert& expert) {
    const ScatterElements& op = *old.as<ScatterElements>();
    const Constant* base = inputs[0].constant();
    const bool adds =
        op.mode == ScatterMode::kAdd || (op.mode == ScatterMode::kReplace && base != nullptr &&
                                         all_equal(base->load().to_doubles(), 0.0));
    refuse_unless(adds && op.axis == 0 && old.input(2).dim(0) == expert.rows,
                  "it does not add an expert's results to those of its tokens");
    const Value updates = select(along(expert.is_chosen, 0, inputs[2].rank()), inputs[2], 0);
    if (updates.shape() == inputs[0].shape() && numbers_rows(inputs[1])) return inputs[0] + updates;
    return builder().add(ScatterElements{0, ScatterMode::kAdd, op.wraps}, inputs[0], inputs[1],
                         updates);
  }

  static bool numbers_rows(Value indices) {
    if (indices.produced_by<Expand>() != nullptr) indices = indices.operand(0);
    if (indices.constant() == nullptr || indices.rank() != 2) return false;
    const Ints numbers = indices.ints("indices");
    const int64_t width = indices.dim(1).value();
    return std::ranges::all_of(iota(0, std::ssize(numbers)),
                               [&](int64_t i) { return numbers[i] == i / width; });
  }

  std::vector<Expert> experts_;
};

}  // namespace

void run_experts_on_all_tokens(Graph& graph) {
  if (std::ranges::any_of(graph.nodes, [](const auto& node) { return picks_tokens(*node); }))
    graph = RoutingRewriter().run(graph);
}

}  // namespace pippin
