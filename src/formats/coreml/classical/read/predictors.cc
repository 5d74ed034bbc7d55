// Linear models, support vector machines and trees.
#include <numbers>

#include "formats/coreml/classical/read/stage.h"
#include "ops/checks.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::coreml::classical {
namespace {

using wire::Message;

/// All classifiers number their labels alike.
Tensor labels_of(const Stage& stage) {
  const Tensor labels = read_labels(stage.body, pb::glm_classifier::kStringClassLabels,
                                    pb::glm_classifier::kInt64ClassLabels);
  require(labels && labels.size() > 0, "has no labels");
  return labels;
}

Outcome by_best_score(const Stage& stage, Value scores) {
  const Tensor labels = labels_of(stage);
  if (scores.dim(1) == 1 && labels.size() == 2) scores = concat({1 - scores, scores}, 1);
  require(scores.dim(1) == labels.size(), "gives {} scores for {} labels", scores.dim(1),
          labels.size());
  return {scores, arg_max(scores, 1), labels};
}

Value softmax_after_zero(Value scores) { return softmax(pad_axis(scores, 1, 1, 0), 1); }

Value normal_distribution(Value x) {
  return (1 + unary(Unary::Kind::kErf, x / std::numbers::sqrt2)) / 2;
}

/// Both kinds of linear model number these fields alike.
Value linear_scores(const Stage& stage) {
  const Value weights =
      stage.matrix(stage.body.messages(pb::glm_classifier::kWeights), pb::double_array::kValue);
  return stage.b.add(LinearModel{}, stage.row(), weights,
                     stage.reals(stage.body.doubles(pb::glm_classifier::kOffset)));
}

Svm machine(const Message& kernel) {
  using enum Svm::Kernel;
  if (kernel.has(pb::kernel::kLinearKernel)) return {kLinear};
  if (kernel.has(pb::kernel::kRbfKernel))
    return {kRbf, kernel.message(pb::kernel::kRbfKernel).float64(pb::rbf_kernel::kGamma)};
  if (kernel.has(pb::kernel::kPolyKernel)) {
    const Message p = kernel.message(pb::kernel::kPolyKernel);
    return {kPolynomial, p.float64(pb::poly_kernel::kGamma), p.float64(pb::poly_kernel::kC),
            p.integer(pb::poly_kernel::kDegree)};
  }
  require(kernel.has(pb::kernel::kSigmoidKernel), "has no kernel");
  const Message p = kernel.message(pb::kernel::kSigmoidKernel);
  return {kSigmoid, p.float64(pb::sigmoid_kernel::kGamma), p.float64(pb::sigmoid_kernel::kC)};
}

Value support_vectors(const Stage& stage, int sparse_field, int dense_field) {
  if (stage.body.has(dense_field)) {
    return stage.matrix(
        stage.body.message(dense_field).messages(pb::dense_support_vectors::kVectors),
        pb::dense_vector::kValues);
  }
  const std::vector<Message> vectors =
      stage.body.message(sparse_field).messages(pb::sparse_support_vectors::kVectors);
  const int64_t width = stage.row().dim(1).value();
  Tensor dense = Tensor::zeros(kReal, {std::ssize(vectors), width});
  for (int64_t row = 0; row < std::ssize(vectors); ++row) {
    for (const Message& entry : vectors[row].messages(pb::sparse_vector::kNodes)) {
      const int64_t index = entry.integer(pb::sparse_node::kIndex);
      require(1 <= index && index <= width, "a support vector names feature {} of {}", index,
              width);
      dense.mutable_data<double>()[row * width + index - 1] =
          entry.float64(pb::sparse_node::kValue);
    }
  }
  return stage.b.constant(dense);
}

TreeEnsemble::Test test_of(int64_t behaviour) {
  namespace f = pb::tree_node;
  using enum TreeEnsemble::Test;
  switch (behaviour) {
    case f::kBranchOnValueLessThanEqual: return kLessEqual;
    case f::kBranchOnValueLessThan: return kLess;
    case f::kBranchOnValueGreaterThanEqual: return kGreaterEqual;
    case f::kBranchOnValueGreaterThan: return kGreater;
    case f::kBranchOnValueEqual: return kEqual;
    case f::kBranchOnValueNotEqual: return kNotEqual;
    case f::kLeafNode: return kLeaf;
    default: fail("{} is not the behaviour of a node", behaviour);
  }
}

/// The classifier and the regressor number these fields alike.
Value tree_scores(const Stage& stage) {
  namespace f = pb::tree_node;
  const Message forest = stage.body.message(pb::tree_ensemble_classifier::kTreeEnsemble);
  TreeEnsemble op{.base = forest.doubles(pb::tree_ensemble_parameters::kBasePredictionValue)};
  const int64_t dimensions = forest.integer(pb::tree_ensemble_parameters::kNumPredictionDimensions);
  require(std::ssize(op.base) == dimensions, "has {} base values for {} dimensions", op.base.size(),
          dimensions);
  std::vector<TreeEnsemble::NodeName> names;
  for (const Message& node : forest.messages(pb::tree_ensemble_parameters::kNodes)) {
    const int64_t number = op.add_node(
        test_of(node.integer(f::kNodeBehavior)), node.integer(f::kBranchFeatureIndex),
        node.float64(f::kBranchFeatureValue), node.boolean(f::kMissingValueTracksTrueChild));
    op.if_true[number] = node.integer(f::kTrueChildNodeId);
    op.if_false[number] = node.integer(f::kFalseChildNodeId);
    names.emplace_back(node.integer(f::kTreeId), node.integer(f::kNodeId));
    for (const Message& entry : node.messages(f::kEvaluationInfo)) {
      op.add_weight(number, entry.integer(pb::evaluation_info::kEvaluationIndex),
                    entry.float64(pb::evaluation_info::kEvaluationValue));
    }
  }
  op.link(names);
  const Value sums = stage.b.add(op, stage.row());
  namespace transform = pb::tree_ensemble_post_evaluation_transform;
  switch (const int64_t code =
              stage.body.integer(pb::tree_ensemble_classifier::kPostEvaluationTransform)) {
    case transform::kNoTransform: return sums;
    case transform::kClassificationSoftMax: return softmax(sums, 1);
    case transform::kRegressionLogistic: return sigmoid(sums);
    case transform::kClassificationSoftMaxWithZeroClassReference: return softmax_after_zero(sums);
    default: fail("{} is not a transform", code);
  }
}

}  // namespace

Outcome read_glm_classifier(const Stage& stage) {
  namespace f = pb::glm_classifier;
  const Value scores = linear_scores(stage);
  if (stage.body.integer(f::kPostEvaluationTransform) == f::kProbit) {
    require(scores.dim(1) == 1, "a probit needs two classes");
    return by_best_score(stage, normal_distribution(scores));
  }
  if (scores.dim(1) == 1 || stage.body.integer(f::kClassEncoding) == f::kReferenceClass)
    return by_best_score(stage, softmax_after_zero(scores));
  return by_best_score(stage, stage.b.add(Normalise{Normalise::Norm::kL1}, sigmoid(scores)));
}

Outcome read_glm_regressor(const Stage& stage) {
  const int64_t transform = stage.body.integer(pb::glm_regressor::kPostEvaluationTransform);
  if (transform == pb::glm_regressor::kLogit) return {sigmoid(linear_scores(stage))};
  return {transform == pb::glm_regressor::kProbit ? normal_distribution(linear_scores(stage))
                                                  : linear_scores(stage)};
}

Outcome read_support_vector_classifier(const Stage& stage) {
  namespace f = pb::support_vector_classifier;
  Svm op = machine(stage.body.message(f::kKernel));
  op.counts = stage.body.integers(f::kNumberOfSupportVectorsPerClass);
  op.gives = Svm::Gives::kWinner;
  const Values inputs{stage.row(),
                      support_vectors(stage, f::kSparseSupportVectors, f::kDenseSupportVectors),
                      stage.matrix(stage.body.messages(f::kCoefficients), pb::coefficients::kAlpha),
                      -stage.reals(stage.body.doubles(f::kRho))};
  Outcome outcome{.choice = stage.b.add_node(op, inputs).front(), .labels = labels_of(stage)};
  require(outcome.labels.size() == std::ssize(op.counts), "has {} labels for {} classes",
          outcome.labels.size(), op.counts.size());
  if (!stage.body.has(f::kProbA)) return outcome;
  op.gives = Svm::Gives::kProbabilities;
  const Values sigmoids{stage.reals(stage.body.doubles(f::kProbA)),
                        stage.reals(stage.body.doubles(f::kProbB))};
  outcome.values = stage.b.add_node(op, chain(inputs, sigmoids)).front();
  return outcome;
}

Outcome read_support_vector_regressor(const Stage& stage) {
  namespace f = pb::support_vector_regressor;
  const Values inputs{
      stage.row(), support_vectors(stage, f::kSparseSupportVectors, f::kDenseSupportVectors),
      stage.matrix({stage.body.message(f::kCoefficients)}, pb::coefficients::kAlpha),
      stage.reals({-stage.body.float64(f::kRho)})};
  return {stage.b.add_node(machine(stage.body.message(f::kKernel)), inputs).front()};
}

Outcome read_tree_classifier(const Stage& stage) {
  return by_best_score(stage, tree_scores(stage));
}
Outcome read_tree_regressor(const Stage& stage) { return {tree_scores(stage)}; }

}  // namespace pippin::coreml::classical
