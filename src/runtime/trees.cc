#include <cmath>
#include <numeric>

#include "ops/classical.h"
#include "runtime/kernel.h"
#include "runtime/own_ops.h"

namespace pippin {

struct Forest::Tables {
  struct Branch {
    double threshold;
    int32_t feature;
    /// By whether the feature is at least the threshold (1), and at most (2). NaN is neither. A
    /// leaf leads to itself.
    std::array<int32_t, 4> next;
  };
  struct Weight {
    int64_t target;
    double value;
  };

  Ints roots;
  std::vector<Branch> nodes;
  Ints first_weights;  ///< Of each node, and then their end.
  std::vector<Weight> weights;
  std::vector<double> base;
  TreeEnsemble::Combine combine;
  int64_t last_feature;
};

namespace {

/// So many trees are walked side by side, since each step of one waits for the step before.
constexpr int64_t kTreesAtOnce = 8;
using Cursors = std::array<int32_t, kTreesAtOnce>;

std::array<int32_t, 4> successors(const TreeEnsemble& op, int32_t node) {
  if (op.tests[node] == TreeEnsemble::kLeaf) return {node, node, node, node};
  const auto next = [&](bool answer) {
    return static_cast<int32_t>(answer ? op.if_true[node] : op.if_false[node]);
  };
  const auto is_one_of = [&](std::array<int64_t, 3> tests) {
    return contains(tests, op.tests[node]);
  };
  using enum TreeEnsemble::Test;
  return {next(op.missing_is_true[node] != 0),
          next(is_one_of({kGreater, kGreaterEqual, kNotEqual})),
          next(is_one_of({kLess, kLessEqual, kNotEqual})),
          next(is_one_of({kLessEqual, kGreaterEqual, kEqual}))};
}

Cursors leaves_from(const Forest::Tables& forest, Cursors cursors, const double* features) {
  for (int32_t moved = 1; moved != 0;) {
    moved = 0;
#pragma GCC unroll 8
    for (int32_t& cursor : cursors) {
      const Forest::Tables::Branch& node = forest.nodes[cursor];
      const double x = features[node.feature];
      const int32_t next = node.next[int{x >= node.threshold} + 2 * int{x <= node.threshold}];
      moved |= next ^ cursor;
      cursor = next;
    }
  }
  return cursors;
}

void add_leaf(const Forest::Tables& forest, int32_t leaf, double* scores) {
  using enum TreeEnsemble::Combine;
  for (int64_t i = forest.first_weights[leaf]; i < forest.first_weights[leaf + 1]; ++i) {
    const auto [target, value] = forest.weights[i];
    double& score = scores[target];
    score = forest.combine == kSum   ? score + value
            : forest.combine == kMin ? std::min(score, value)
                                     : std::max(score, value);
  }
}

/// All the rows go through a few trees at a time, which then stay in cache.
void score_rows(const Forest::Tables& forest, const double* x, int64_t width, int64_t rows,
                double* scores) {
  using enum TreeEnsemble::Combine;
  const int64_t targets = std::ssize(forest.base);
  const double neutral = forest.combine == kSum ? 0 : forest.combine == kMin ? INFINITY : -INFINITY;
  std::fill_n(scores, rows * targets, neutral);
  for (int64_t first = 0; first < std::ssize(forest.roots); first += kTreesAtOnce) {
    const int64_t count = std::min(kTreesAtOnce, std::ssize(forest.roots) - first);
    Cursors roots;
    for (int64_t i = 0; i < kTreesAtOnce; ++i)
      roots[i] = static_cast<int32_t>(forest.roots[first + std::min(i, count - 1)]);
    for (int64_t row = 0; row < rows; ++row) {
      const Cursors leaves = leaves_from(forest, roots, x + row * width);
      for (int64_t i = 0; i < count; ++i) add_leaf(forest, leaves[i], scores + row * targets);
    }
  }
  for (int64_t i = 0; i < rows * targets; ++i)
    scores[i] = (scores[i] == neutral ? 0 : scores[i]) + forest.base[i % targets];
}

Tensor run_forest(const Forest& op, const Call& call) {
  const Forest::Tables& forest = *op.tables;
  const Tensor x = as<double>(call[0]);
  Tensor scores(DType::kFloat64, call.shape());
  constexpr int64_t kBand = 32;
  const int64_t rows = x.dim(0);
  const int64_t cost = 64 * kBand * std::ssize(forest.roots);
  parallel_for((rows + kBand - 1) / kBand, cost, [&](int64_t first, int64_t last) {
    for (int64_t top = first * kBand; top < last * kBand; top += kBand) {
      score_rows(forest, x.data<double>() + top * x.dim(1), x.dim(1), std::min(kBand, rows - top),
                 scores.mutable_data<double>() + top * scores.dim(1));
    }
  });
  return scores;
}

}  // namespace

Type Forest::infer(Value x) const {
  require(tables->last_feature < x.dim(1).highest(),
          "a tree names the feature {}, and there are {}", tables->last_feature, x.dim(1));
  return {x.dtype(), {x.dim(0), std::ssize(tables->base)}};
}

Values as_forest(const Node& ensemble) {
  const TreeEnsemble& op = *ensemble.as<TreeEnsemble>();
  const DType dtype = ensemble.input(0).dtype();
  const int64_t last_feature = std::ranges::max(op.features);
  if (bit_width(dtype) < 32 || std::max<int64_t>(last_feature, std::ssize(op.tests)) >= INT32_MAX)
    return {};
  const auto rounded = [dtype](const std::vector<double>& numbers) {
    return Tensor::vector(numbers).cast(dtype).to_doubles();
  };
  auto forest = std::make_shared<Forest::Tables>();
  forest->roots = op.roots;
  forest->base = rounded(op.base);
  forest->combine = op.combine;
  forest->last_feature = last_feature;
  const std::vector<double> thresholds = rounded(op.thresholds);
  for (int32_t i = 0; i < std::ssize(thresholds); ++i)
    forest->nodes.push_back(
        {thresholds[i], static_cast<int32_t>(op.features[i]), successors(op, i)});
  Ints ends(thresholds.size() + 1);
  for (const int64_t leaf : op.leaves) ++ends[leaf + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  forest->first_weights = ends;
  const std::vector<double> weights = rounded(op.weights);
  forest->weights.resize(weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest->weights[ends[op.leaves[i]]++] = {op.targets[i], weights[i]};
  return {ensemble.builder().add(Forest{forest}, ensemble.input(0))};
}

void add_tree_kernels(KernelTable& table) { table.add(run_forest); }

}  // namespace pippin
