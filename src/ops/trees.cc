#include <cmath>
#include <map>
#include <utility>

#include "ops/checks.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin {
namespace {

/// How a feature compares with a threshold.
enum Outcome : int64_t { kBelow, kSame, kAbove, kMissing, kOutcomes };

bool answer(const TreeEnsemble& op, size_t node, Outcome outcome) {
  if (outcome == kMissing) return op.missing_is_true[node] != 0;
  switch (op.tests[node]) {
    case TreeEnsemble::kLessEqual: return outcome != kAbove;
    case TreeEnsemble::kLess: return outcome == kBelow;
    case TreeEnsemble::kGreaterEqual: return outcome != kBelow;
    case TreeEnsemble::kGreater: return outcome == kAbove;
    case TreeEnsemble::kEqual: return outcome == kSame;
    default: return outcome != kSame;
  }
}

Ints children(const TreeEnsemble& op, int64_t node) {
  return op.tests[node] == TreeEnsemble::kLeaf ? Ints() : Ints{op.if_true[node], op.if_false[node]};
}

/// The nodes, by the most tests on any way to them. Fails if some way has no end.
std::vector<Ints> levels_of(const TreeEnsemble& op) {
  const int64_t count = std::ssize(op.tests);
  Ints parents(count);
  for (int64_t node = 0; node < count; ++node) {
    for (const int64_t child : children(op, node)) {
      require(0 <= child && child < count, "a tree has no node {}", child);
      ++parents[child];
    }
  }
  Ints level = iota(0, count);
  std::erase_if(level, [&](int64_t node) { return parents[node] > 0; });
  std::vector<Ints> levels;
  while (!level.empty()) {
    for (const int64_t node : levels.emplace_back(std::exchange(level, {}))) {
      for (const int64_t child : children(op, node)) {
        if (--parents[child] == 0) level.push_back(child);
      }
    }
  }
  require(all_equal(parents, 0), "a tree has a cycle");
  return levels;
}

void require_below(const Ints& numbers, int64_t limit, std::string_view what) {
  for (const int64_t number : numbers)
    require(0 <= number && number < limit, "a tree names {} {}, and there are {}", what, number,
            limit);
}

/// [nodes, targets], with `neutral` where a leaf has no weight.
Tensor leaf_table(const TreeEnsemble& op, double neutral) {
  std::vector<double> table(op.tests.size() * op.base.size(), neutral);
  for (size_t i = 0; i < op.leaves.size(); ++i) {
    double& entry = table[op.leaves[i] * op.base.size() + op.targets[i]];
    entry = neutral == 0  ? entry + op.weights[i]
            : neutral > 0 ? std::min(entry, op.weights[i])
                          : std::max(entry, op.weights[i]);
  }
  return Tensor::of({std::ssize(op.tests), std::ssize(op.base)}, table);
}

/// For each node, the one target that all the leaves below it serve.
constexpr int64_t kNoTarget = -1;
constexpr int64_t kSeveralTargets = -2;

Ints sole_targets(const TreeEnsemble& op) {
  Ints sole(op.tests.size(), kNoTarget);
  const auto note = [&](int64_t node, int64_t target) {
    if (target == kNoTarget || target == sole[node]) return;
    sole[node] = sole[node] == kNoTarget ? target : kSeveralTargets;
  };
  for (size_t i = 0; i < op.leaves.size(); ++i) note(op.leaves[i], op.targets[i]);
  const std::vector<Ints> levels = levels_of(op);
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    for (const int64_t node : *level) {
      for (const int64_t child : children(op, node)) note(node, sole[child]);
    }
  }
  return sole;
}

/// Boosting grows as many trees for each target. Such an ensemble is given as one of a single
/// target, with its trees in rounds of one for each, so that a leaf needs just one number.
std::optional<TreeEnsemble> in_rounds(const TreeEnsemble& op) {
  if (op.base.size() == 1) return std::nullopt;
  const Ints sole = sole_targets(op);
  std::vector<Ints> roots(op.base.size());
  for (const int64_t root : op.roots) {
    if (sole[root] == kSeveralTargets) return std::nullopt;
    if (sole[root] != kNoTarget) roots[sole[root]].push_back(root);
  }
  const size_t rounds = std::ranges::max(roots, {}, &Ints::size).size();
  if (rounds == 0 || rounds * roots.size() > 2 * op.roots.size()) return std::nullopt;
  TreeEnsemble single = op;
  single.base = {0};
  std::ranges::fill(single.targets, 0);
  const int64_t idle = single.add_node(TreeEnsemble::kLeaf, 0, 0, false);
  single.roots.clear();
  for (size_t round = 0; round < rounds; ++round) {
    for (const Ints& own : roots) single.roots.push_back(round < own.size() ? own[round] : idle);
  }
  return single;
}

/// [rows, trees]: the leaf that each row reaches in each tree.
Value leaves_reached(const TreeEnsemble& op, Value x) {
  Builder& b = x.builder();
  Ints successors;  // A leaf is its own.
  for (int64_t node = 0; node < std::ssize(op.tests); ++node) {
    for (const Outcome outcome : {kBelow, kSame, kAbove, kMissing}) {
      successors.push_back(op.tests[node] == TreeEnsemble::kLeaf ? node
                           : answer(op, node, outcome)           ? op.if_true[node]
                                                                 : op.if_false[node]);
    }
  }
  const Value next = b.ints(successors);
  const Value columns = b.ints(op.features);
  const Value limits = b.constant(Tensor::vector(op.thresholds).cast(x.dtype()));
  Value at = expand(b.ints(op.roots), {x.dim(0), std::ssize(op.roots)});
  for (size_t level = levels_of(op).size(); level > 1; --level) {
    const Value feature = b.add(GatherElements{1, false}, x, gather_in_range(columns, at, 0));
    const Value limit = gather_in_range(limits, at, 0);
    const Value unless_below =
        select(equal(feature, limit), b.scalar(kSame, DType::kInt64),
               select(greater(feature, limit), b.scalar(kAbove, DType::kInt64), int64_t{kMissing}));
    at = gather_in_range(
        next, at * int64_t{kOutcomes} + select(less(feature, limit), int64_t{kBelow}, unless_below),
        0);
  }
  return at;
}

}  // namespace

Type TreeEnsemble::infer(Value x) const {
  require_float(x);
  require_rank(x, 2, "its input");
  const Ints per_node{std::ssize(features), std::ssize(thresholds), std::ssize(if_true),
                      std::ssize(if_false), std::ssize(missing_is_true)};
  require(all_equal(per_node, std::ssize(tests)) && leaves.size() == targets.size() &&
              leaves.size() == weights.size(),
          "the lists of its nodes differ in length");
  require(!roots.empty() && !base.empty(), "has no trees or no targets");
  require_below(roots, std::ssize(tests), "the node");
  require_below(leaves, std::ssize(tests), "the node");
  require_below(tests, kLeaf + 1, "the test");
  require_below(features, x.dim(1).highest(), "the feature");
  require_below(targets, std::ssize(base), "the target");
  levels_of(*this);
  return {x.dtype(), {x.dim(0), std::ssize(base)}};
}

Value TreeEnsemble::decompose(Value x) const {
  Builder& b = x.builder();
  const auto real = [&](const Tensor& numbers) { return b.constant(numbers.cast(x.dtype())); };
  const double neutral = combine == Combine::kSum   ? 0
                         : combine == Combine::kMin ? INFINITY
                                                    : -INFINITY;
  const std::optional<TreeEnsemble> single = in_rounds(*this);
  const TreeEnsemble& trees = single ? *single : *this;
  Value reached = gather_in_range(real(leaf_table(trees, neutral)), leaves_reached(trees, x), 0);
  if (single) {
    const int64_t count = std::ssize(base);
    reached = reshape(reached, {x.dim(0), std::ssize(trees.roots) / count, count});
  }
  if (combine == Combine::kSum) return reduce_sum(reached, {1}) + real(Tensor::vector(base));
  const Value extreme =
      combine == Combine::kMin ? reduce_min(reached, {1}) : reduce_max(reached, {1});
  return select(equal(extreme, neutral), 0, extreme) + real(Tensor::vector(base));
}

int64_t TreeEnsemble::add_node(Test test, int64_t feature, double threshold, bool missing) {
  tests.push_back(test);
  features.push_back(test == kLeaf ? 0 : feature);
  thresholds.push_back(threshold);
  missing_is_true.push_back(missing ? 1 : 0);
  if_true.resize(std::max(if_true.size(), tests.size()));
  if_false.resize(std::max(if_false.size(), tests.size()));
  return std::ssize(tests) - 1;
}

void TreeEnsemble::add_weight(int64_t leaf, int64_t target, double weight) {
  leaves.push_back(leaf);
  targets.push_back(target);
  weights.push_back(weight);
}

std::function<int64_t(TreeEnsemble::NodeName)> TreeEnsemble::link(
    const std::vector<NodeName>& names) {
  auto numbers = std::make_shared<std::map<NodeName, int64_t>>();
  for (const NodeName& name : names) {
    require(numbers->emplace(name, numbers->size()).second, "tree {} has two nodes {}", name.first,
            name.second);
  }
  const auto number_of = [numbers](NodeName name) {
    require(numbers->contains(name), "tree {} has no node {}", name.first, name.second);
    return numbers->at(name);
  };
  std::vector<bool> is_child(names.size());
  for (size_t node = 0; node < names.size(); ++node) {
    if (tests.at(node) == kLeaf) continue;
    for (int64_t* child : {&if_true.at(node), &if_false.at(node)}) {
      *child = number_of({names[node].first, *child});
      is_child[*child] = true;
    }
  }
  std::map<int64_t, int64_t> root_by_tree;  // The first that is no child. Others cannot be reached.
  for (size_t node = 0; node < names.size(); ++node) {
    if (!is_child[node] && root_by_tree.emplace(names[node].first, node).second)
      roots.push_back(static_cast<int64_t>(node));
  }
  return number_of;
}

}  // namespace pippin
