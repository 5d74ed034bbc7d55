// Tree ensembles. Where the standard is silent, as on two classes with one score, this follows
// onnxruntime.
#include <cmath>

#include "formats/onnx/read/ml.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"

namespace pippin::onnx {
namespace {

using Test = TreeEnsemble::Test;
using Combine = TreeEnsemble::Combine;

std::vector<double> numbers(OnnxNode& n, const std::string& name) {
  const std::string precise = name + "_as_tensor";
  return n.has(precise) ? n.tensor(precise).tensor(name).to_doubles() : n.reals(name);
}

Test test_named(const std::string& mode) {
  using enum TreeEnsemble::Test;
  return choose<Test>("nodes_modes", mode,
                      {{"BRANCH_LEQ", kLessEqual},
                       {"BRANCH_LT", kLess},
                       {"BRANCH_GTE", kGreaterEqual},
                       {"BRANCH_GT", kGreater},
                       {"BRANCH_EQ", kEqual},
                       {"BRANCH_NEQ", kNotEqual},
                       {"LEAF", kLeaf}});
}

void require_length(size_t length, std::initializer_list<size_t> others) {
  require(std::ranges::count(others, length) == std::ssize(others),
          "the lists of its nodes or leaves differ in length");
}

/// `leaf_prefix` is "class" or "target".
TreeEnsemble listed_trees(OnnxNode& n, const std::string& leaf_prefix) {
  n.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  TreeEnsemble op{.if_true = n.ints("nodes_truenodeids"), .if_false = n.ints("nodes_falsenodeids")};
  const Ints trees = n.ints("nodes_treeids");
  const Ints ids = n.ints("nodes_nodeids");
  const Ints features = n.ints("nodes_featureids");
  const std::vector<std::string> modes = n.texts("nodes_modes");
  const std::vector<double> thresholds = numbers(n, "nodes_values");
  Ints missing = n.ints("nodes_missing_value_tracks_true", Ints());
  missing.resize(ids.size());
  require_length(ids.size(), {trees.size(), features.size(), modes.size(), thresholds.size(),
                              op.if_true.size(), op.if_false.size()});
  std::vector<TreeEnsemble::NodeName> names;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Test test = test_named(modes[i]);
    op.add_node(test, features[i], thresholds[i], missing[i] != 0 || test == Test::kNotEqual);
    names.emplace_back(trees[i], ids[i]);
  }
  const auto number_of = op.link(names);
  const Ints leaf_trees = n.ints(leaf_prefix + "_treeids");
  const Ints leaf_ids = n.ints(leaf_prefix + "_nodeids");
  op.targets = n.ints(leaf_prefix + "_ids");
  op.weights = numbers(n, leaf_prefix + "_weights");
  require_length(leaf_ids.size(), {leaf_trees.size(), op.targets.size(), op.weights.size()});
  for (size_t i = 0; i < leaf_ids.size(); ++i)
    op.leaves.push_back(number_of({leaf_trees[i], leaf_ids[i]}));
  op.base = numbers(n, "base_values");
  return op;
}

void set_targets(TreeEnsemble& op, int64_t count) {
  constexpr int64_t kMostTargets = 1 << 16;
  require(count > 0 && (op.base.empty() || std::ssize(op.base) == count),
          "has {} base values for {} targets", op.base.size(), count);
  refuse_unless(count <= kMostTargets, "has {} targets; the limit is {}", count, kMostTargets);
  op.base.resize(count);
}

void set_aggregate(TreeEnsemble& op, const std::string& name) {
  op.combine = choose<Combine>("aggregate_function", name,
                               {{"SUM", Combine::kSum},
                                {"AVERAGE", Combine::kSum},
                                {"MIN", Combine::kMin},
                                {"MAX", Combine::kMax}});
  if (name != "AVERAGE") return;
  for (double& weight : op.weights) weight /= static_cast<double>(op.roots.size());
}

Results tree_ensemble_regressor(OnnxNode& n) {
  TreeEnsemble op = listed_trees(n, "target");
  set_targets(op, n.integer("n_targets", 1));
  set_aggregate(op, n.text("aggregate_function", "SUM"));
  return transformed(cast(n.builder().add(op, feature_rows(n)), DType::kFloat32),
                     n.text("post_transform", "NONE"));
}

/// Gives each of two classes a score of its own, from one score s for the second. Returns the
/// transform that then applies.
std::string split_score(TreeEnsemble& op, const std::string& transform) {
  refuse_unless(op.base.size() <= 1 && (transform == "NONE" || transform == "LOGISTIC"),
                "runtimes disagree on two classes with one score in this form");
  const double base = op.base.empty() ? 0 : op.base.front();
  std::ranges::fill(op.targets, 1);
  op.base = {0, base};
  if (transform == "LOGISTIC") return "SOFTMAX";  // Of 0 and s.
  const bool is_probability =
      std::ranges::all_of(op.weights, [](double weight) { return weight >= 0; });
  op.base[0] = is_probability ? 1 - base : -base;
  for (const int64_t i : iota(0, std::ssize(op.leaves)))
    op.add_weight(op.leaves[i], 0, -op.weights[i]);
  return transform;
}

Results tree_ensemble_classifier(OnnxNode& n) {
  TreeEnsemble op = listed_trees(n, "class");
  const Value labels = strings_or_ints(n, "classlabels_strings", "classlabels_int64s");
  std::string transform = n.text("post_transform", "NONE");
  if (labels.dim(0) == 2 && all_equal(op.targets, 0)) transform = split_score(op, transform);
  set_targets(op, labels.dim(0).value());
  const Value scores = cast(n.builder().add(op, feature_rows(n)), DType::kFloat32);
  return {gather_in_range(labels, arg_max(scores, 1), 0), transformed(scores, transform)};
}

/// Makes a node that asks for one of several values the first of a chain of tests for one each.
void spell_out_membership(TreeEnsemble& op, int64_t node, std::span<const double>& members) {
  const int64_t otherwise = op.if_false[node];
  const auto count =
      std::ranges::find_if(members, [](double member) { return std::isnan(member); }) -
      members.begin();
  require(count > 0, "a set of values is empty");
  op.thresholds[node] = members.front();
  for (const double member : members.subspan(1, count - 1)) {
    const int64_t next =
        op.add_node(Test::kEqual, op.features[node], member, op.missing_is_true[node] != 0);
    op.if_true[next] = op.if_true[node];
    op.if_false[node] = next;
    node = next;
  }
  op.if_false[node] = otherwise;
  members = members.subspan(std::min<size_t>(count + 1, members.size()));
}

Results tree_ensemble(OnnxNode& n) {
  constexpr int64_t kMember = 6;  // The modes before it are numbered as the op's tests are.
  n.ignore({"nodes_hitrates"});
  const auto tensor = [&](std::string_view name) { return n.tensor(name).tensor(name); };
  const Ints modes = tensor("nodes_modes").to_ints();
  const std::vector<double> splits = tensor("nodes_splits").to_doubles();
  const Ints features = n.ints("nodes_featureids");
  const Ints true_is_leaf = n.ints("nodes_trueleafs");
  const Ints false_is_leaf = n.ints("nodes_falseleafs");
  Ints missing = n.ints("nodes_missing_value_tracks_true", Ints());
  missing.resize(modes.size());
  TreeEnsemble op{.roots = n.ints("tree_roots"),
                  .if_true = n.ints("nodes_truenodeids"),
                  .if_false = n.ints("nodes_falsenodeids")};
  require_length(modes.size(), {splits.size(), features.size(), true_is_leaf.size(),
                                false_is_leaf.size(), op.if_true.size(), op.if_false.size()});
  op.targets = n.ints("leaf_targetids");
  // The source numbers its leaves apart. In the op they follow the branches.
  const auto child = [&](int64_t id, bool is_leaf) {
    const int64_t count = is_leaf ? std::ssize(op.targets) : std::ssize(modes);
    require(0 <= id && id < count, "has no {} {}", is_leaf ? "leaf" : "node", id);
    return is_leaf ? std::ssize(modes) + id : id;
  };
  for (size_t i = 0; i < modes.size(); ++i) {
    require(0 <= modes[i] && modes[i] <= kMember, "{} is not a node's mode", modes[i]);
    const Test test = modes[i] == kMember ? Test::kEqual : static_cast<Test>(modes[i]);
    op.add_node(test, features[i], splits[i], missing[i] != 0 || test == Test::kNotEqual);
    op.if_true[i] = child(op.if_true[i], true_is_leaf[i] != 0);
    op.if_false[i] = child(op.if_false[i], false_is_leaf[i] != 0);
  }
  op.weights = tensor("leaf_weights").to_doubles();
  for (size_t i = 0; i < op.targets.size(); ++i) op.leaves.push_back(op.add_node(Test::kLeaf));
  const std::vector<double> sets =
      n.has("membership_values") ? tensor("membership_values").to_doubles() : std::vector<double>();
  std::span<const double> members = sets;
  for (int64_t i = 0; i < std::ssize(modes); ++i) {
    if (modes[i] == kMember) spell_out_membership(op, i, members);
  }
  set_targets(op, n.integer("n_targets", 1));
  set_aggregate(
      op, pick<std::string>({"AVERAGE", "SUM", "MIN", "MAX"}, {n.integer("aggregate_function", 1)})
              .front());
  const std::string transform =
      pick<std::string>({"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"},
                        {n.integer("post_transform", 0)})
          .front();
  return cast(transformed(n.builder().add(op, feature_rows(n)), transform), n[0].dtype());
}

}  // namespace

Importers tree_importers() {
  return {
      {"ai.onnx.ml.TreeEnsemble", 5, tree_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", 1, tree_ensemble_classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", 1, tree_ensemble_regressor},
  };
}

}  // namespace pippin::onnx
