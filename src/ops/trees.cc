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

/// The most tests on any way to a leaf. Fails if some way has no end.
int64_t depth_of(const TreeEnsemble& op) {
  const int64_t count = std::ssize(op.tests);
  const auto children = [&](int64_t node) {
    return op.tests[node] == TreeEnsemble::kLeaf ? Ints()
                                                 : Ints{op.if_true[node], op.if_false[node]};
  };
  Ints parents(count);
  for (int64_t node = 0; node < count; ++node) {
    for (const int64_t child : children(node)) {
      require(0 <= child && child < count, "a tree has no node {}", child);
      ++parents[child];
    }
  }
  Ints level = iota(0, count);
  std::erase_if(level, [&](int64_t node) { return parents[node] > 0; });
  int64_t depth = -1;
  for (; !level.empty(); ++depth) {
    for (const int64_t node : std::exchange(level, {})) {
      for (const int64_t child : children(node)) {
        if (--parents[child] == 0) level.push_back(child);
      }
    }
  }
  require(all_equal(parents, 0), "a tree has a cycle");
  return depth;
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
  depth_of(*this);
  return {x.dtype(), {x.dim(0), std::ssize(base)}};
}

Value TreeEnsemble::decompose(Value x) const {
  Builder& b = x.builder();
  const auto real = [&](const Tensor& numbers) { return b.constant(numbers.cast(x.dtype())); };
  Ints successors;  // A leaf is its own.
  for (int64_t node = 0; node < std::ssize(tests); ++node) {
    for (const Outcome outcome : {kBelow, kSame, kAbove, kMissing}) {
      successors.push_back(tests[node] == kLeaf           ? node
                           : answer(*this, node, outcome) ? if_true[node]
                                                          : if_false[node]);
    }
  }
  const Value next = b.ints(successors);
  const Value columns = b.ints(features);
  const Value limits = real(Tensor::vector(thresholds));
  Value at = expand(b.ints(roots), {x.dim(0), std::ssize(roots)});
  for (int64_t level = depth_of(*this); level > 0; --level) {
    const Value feature = b.add(GatherElements{1, false}, x, gather_in_range(columns, at, 0));
    const Value limit = gather_in_range(limits, at, 0);
    const Value unless_below =
        select(equal(feature, limit), b.scalar(kSame, DType::kInt64),
               select(greater(feature, limit), b.scalar(kAbove, DType::kInt64), int64_t{kMissing}));
    at = gather_in_range(
        next, at * int64_t{kOutcomes} + select(less(feature, limit), int64_t{kBelow}, unless_below),
        0);
  }
  const double neutral = combine == Combine::kSum   ? 0
                         : combine == Combine::kMin ? INFINITY
                                                    : -INFINITY;
  const Value reached = gather_in_range(real(leaf_table(*this, neutral)), at, 0);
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
