#include <cmath>
#include <numeric>

#include "ops/classical.h"
#include "runtime/kernel.h"
#include "runtime/own_ops.h"

namespace pippin {

struct Forest::Tables {
  struct Branch {
    double threshold;
    int64_t feature;
    std::array<int64_t, 2> next;  ///< If false, and if true.
    TreeEnsemble::Test test;
    bool missing_is_true;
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

bool passes(const Forest::Tables::Branch& node, double x) {
  if (std::isunordered(x, node.threshold)) return node.missing_is_true;
  if (node.test == TreeEnsemble::kLessEqual) return x <= node.threshold;
  if (node.test == TreeEnsemble::kLess) return x < node.threshold;
  if (node.test == TreeEnsemble::kGreaterEqual) return x >= node.threshold;
  if (node.test == TreeEnsemble::kGreater) return x > node.threshold;
  return (x == node.threshold) == (node.test == TreeEnsemble::kEqual);
}

int64_t leaf_of(const Forest::Tables& forest, int64_t index, const double* features) {
  while (forest.nodes[index].test != TreeEnsemble::kLeaf) {
    const Forest::Tables::Branch& node = forest.nodes[index];
    index = node.next[passes(node, features[node.feature]) ? 1 : 0];
  }
  return index;
}

/// The rows go through one tree after another, which then stays in cache.
void score_rows(const Forest::Tables& forest, const double* x, int64_t width, int64_t rows,
                double* scores) {
  using enum TreeEnsemble::Combine;
  const int64_t targets = std::ssize(forest.base);
  const double neutral = forest.combine == kSum ? 0 : forest.combine == kMin ? INFINITY : -INFINITY;
  std::fill_n(scores, rows * targets, neutral);
  for (const int64_t root : forest.roots) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t leaf = leaf_of(forest, root, x + row * width);
      for (int64_t i = forest.first_weights[leaf]; i < forest.first_weights[leaf + 1]; ++i) {
        const auto [target, value] = forest.weights[i];
        double& score = scores[row * targets + target];
        score = forest.combine == kSum   ? score + value
                : forest.combine == kMin ? std::min(score, value)
                                         : std::max(score, value);
      }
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
  if (bit_width(dtype) < 32) return {};
  const auto rounded = [dtype](const std::vector<double>& numbers) {
    return Tensor::vector(numbers).cast(dtype).to_doubles();
  };
  auto forest = std::make_shared<Forest::Tables>();
  forest->roots = op.roots;
  forest->base = rounded(op.base);
  forest->combine = op.combine;
  forest->last_feature = std::ranges::max(op.features);
  const std::vector<double> thresholds = rounded(op.thresholds);
  for (size_t i = 0; i < thresholds.size(); ++i) {
    forest->nodes.push_back({thresholds[i],
                             op.features[i],
                             {op.if_false[i], op.if_true[i]},
                             static_cast<TreeEnsemble::Test>(op.tests[i]),
                             op.missing_is_true[i] != 0});
  }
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
