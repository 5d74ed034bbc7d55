#include "formats/coreml/classical/write/predictors.h"

#include <map>

#include "base/lists.h"
#include "formats/coreml/classical/schema.h"
#include "formats/coreml/container/schema.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/norm.h"

namespace pippin::coreml::classical {
namespace {

using wire::Writer;
using Row = std::vector<double>;
namespace type = proto::model;
namespace transform = pb::tree_ensemble_post_evaluation_transform;

/// Nodes that share children are written once for each parent, and that can double with each level.
constexpr int64_t kMostWrittenNodes = 1 << 24;

Row numbers_of(Value constant) { return constant.tensor("a model's parameters").to_doubles(); }

std::vector<Row> rows_of(Value matrix) {
  const Row all = numbers_of(matrix);
  const int64_t width = matrix.dim(1).value();
  std::vector<Row> rows;
  for (int64_t first = 0; first < std::ssize(all); first += width)
    rows.push_back(sublist(all, first, first + width));
  return rows;
}

int behaviour_of(int64_t test) {
  namespace f = pb::tree_node;
  switch (test) {
    case TreeEnsemble::kLessEqual: return f::kBranchOnValueLessThanEqual;
    case TreeEnsemble::kLess: return f::kBranchOnValueLessThan;
    case TreeEnsemble::kGreaterEqual: return f::kBranchOnValueGreaterThanEqual;
    case TreeEnsemble::kGreater: return f::kBranchOnValueGreaterThan;
    case TreeEnsemble::kEqual: return f::kBranchOnValueEqual;
    case TreeEnsemble::kNotEqual: return f::kBranchOnValueNotEqual;
    default: return f::kLeafNode;
  }
}

/// For each node, its weights by target. Core ML wants at least one in every leaf.
std::vector<std::map<int64_t, double>> leaf_weights(const TreeEnsemble& op) {
  std::vector<std::map<int64_t, double>> weights(op.tests.size());
  for (size_t i = 0; i < op.leaves.size(); ++i)
    weights[op.leaves[i]][op.targets[i]] += op.weights[i];
  for (std::map<int64_t, double>& leaf : weights) {
    if (leaf.empty()) leaf[0] = 0;
  }
  return weights;
}

/// The classifier and the regressor number these fields alike.
Writer forest(const Node& ensemble, int post_transform) {
  namespace f = pb::tree_node;
  const TreeEnsemble& op = *ensemble.as<TreeEnsemble>();
  const std::vector<std::map<int64_t, double>> weights = leaf_weights(op);
  const bool is_single = ensemble.input(0).dtype() == DType::kFloat32;
  Writer trees;
  for (int64_t tree = 0; tree < std::ssize(op.roots); ++tree) {
    Ints queue{op.roots[tree]};  // A node's position here is its number in the file.
    for (int64_t id = 0; id < std::ssize(queue); ++id) {
      refuse_unless(id < kMostWrittenNodes, "a tree whose nodes share children grows too large");
      const int64_t node = queue[id];
      Writer entry;
      entry.integer(f::kTreeId, tree)
          .integer(f::kNodeId, id)
          .integer(f::kNodeBehavior, behaviour_of(op.tests[node]));
      if (op.tests[node] == TreeEnsemble::kLeaf) {
        for (const auto& [target, weight] : weights[node]) {
          entry.message(f::kEvaluationInfo,
                        Writer()
                            .integer(pb::evaluation_info::kEvaluationIndex, target)
                            .float64(pb::evaluation_info::kEvaluationValue, weight));
        }
      } else {
        entry.integer(f::kBranchFeatureIndex, op.features[node]);
        entry.float64(f::kBranchFeatureValue,
                      is_single ? static_cast<float>(op.thresholds[node]) : op.thresholds[node]);
        entry.integer(f::kTrueChildNodeId, std::ssize(queue))
            .integer(f::kFalseChildNodeId, std::ssize(queue) + 1);
        entry.boolean(f::kMissingValueTracksTrueChild, op.missing_is_true[node] != 0);
        queue.insert(queue.end(), {op.if_true[node], op.if_false[node]});
      }
      trees.message(pb::tree_ensemble_parameters::kNodes, entry);
    }
  }
  trees.integer(pb::tree_ensemble_parameters::kNumPredictionDimensions, std::ssize(op.base));
  trees.fields(doubles(pb::tree_ensemble_parameters::kBasePredictionValue, op.base));
  return Writer()
      .message(pb::tree_ensemble_classifier::kTreeEnsemble, trees)
      .integer(pb::tree_ensemble_classifier::kPostEvaluationTransform, post_transform);
}

bool is_summed_forest(Value x) {
  return x.produced_by<TreeEnsemble>() != nullptr &&
         x.produced_by<TreeEnsemble>()->combine == TreeEnsemble::Combine::kSum;
}

/// Each row of weights, with its offset at the end.
std::vector<Row> affine_rows(const Node& model) {
  std::vector<Row> rows = rows_of(model.input(1));
  const Row offsets = model.input(2) ? numbers_of(model.input(2)) : Row(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(offsets[i]);
  return rows;
}

/// Both kinds of linear model number these fields alike.
Writer glm(const std::vector<Row>& rows) {
  Writer body;
  Row offsets;
  for (const Row& row : rows) {
    body.message(pb::glm_classifier::kWeights,
                 doubles(pb::double_array::kValue, sublist(row, 0, std::ssize(row) - 1)));
    offsets.push_back(row.back());
  }
  return body.fields(doubles(pb::glm_classifier::kOffset, offsets));
}

Row combined(Row row, const Row& other, double factor) {
  for (size_t i = 0; i < row.size(); ++i) row[i] += factor * other[i];
  return row;
}

std::optional<Predictor> glm_classifier(const Node& model, bool is_softmax, bool is_normalised) {
  std::vector<Row> rows = affine_rows(model);
  if (rows.size() < 2) return std::nullopt;
  const bool is_mirrored = rows.size() == 2 && all_equal(combined(rows[0], rows[1], 1), 0);
  if (!is_softmax && !is_mirrored && (!is_normalised || rows.size() == 2)) return std::nullopt;
  if (is_softmax) {  // It is blind to what all classes share, so the first can be the zero.
    for (size_t i = 1; i < rows.size(); ++i) rows[i] = combined(rows[i], rows[0], -1);
  }
  const bool has_reference = is_softmax || is_mirrored;
  Writer body = glm(has_reference ? sublist(rows, 1) : rows);
  body.integer(pb::glm_classifier::kClassEncoding, has_reference
                                                       ? pb::glm_classifier::kReferenceClass
                                                       : pb::glm_classifier::kOneVsRest);
  return Predictor{type::kGlmClassifier, body, model.input(0)};
}

Writer kernel_of(const Svm& op) {
  Writer p;
  switch (op.kernel) {
    case Svm::Kernel::kLinear: return Writer().message(pb::kernel::kLinearKernel, p);
    case Svm::Kernel::kRbf:
      return Writer().message(pb::kernel::kRbfKernel, p.float64(pb::rbf_kernel::kGamma, op.gamma));
    case Svm::Kernel::kPolynomial:
      p.integer(pb::poly_kernel::kDegree, op.degree)
          .float64(pb::poly_kernel::kC, op.constant)
          .float64(pb::poly_kernel::kGamma, op.gamma);
      return Writer().message(pb::kernel::kPolyKernel, p);
    default:
      return Writer().message(pb::kernel::kSigmoidKernel,
                              p.float64(pb::sigmoid_kernel::kGamma, op.gamma)
                                  .float64(pb::sigmoid_kernel::kC, op.constant));
  }
}

Writer dense_vectors(const Node& machine) {
  Writer vectors;
  for (const Row& row : rows_of(machine.input(Svm::kVectors)))
    vectors.message(pb::dense_support_vectors::kVectors, doubles(pb::dense_vector::kValues, row));
  return vectors;
}

/// Core ML subtracts these, as libsvm does.
Row rho_of(const Node& machine) {
  const Row offsets = numbers_of(machine.input(Svm::kOffsets));
  return combined(Row(offsets.size()), offsets, -1);
}

Predictor support_vector_regressor(const Node& node) {
  namespace f = pb::support_vector_regressor;
  Writer body;
  body.message(f::kKernel, kernel_of(*node.as<Svm>()))
      .message(f::kDenseSupportVectors, dense_vectors(node));
  body.message(f::kCoefficients,
               doubles(pb::coefficients::kAlpha, numbers_of(node.input(Svm::kCoefficients))));
  return {type::kSupportVectorRegressor, body.float64(f::kRho, rho_of(node).front()),
          node.input(0)};
}

}  // namespace

Writer doubles(int field, const std::vector<double>& numbers) {
  return Writer().elements(field, Tensor::vector(numbers));
}

Value source_of(Value x) {
  while (x.producer() != nullptr && x.producer()->op.has(kKeepsOrder)) {
    const DType from = x.operand(0).dtype();
    const bool keeps_numbers =
        from != DType::kString &&
        (is_float(x.dtype()) || (is_integer(x.dtype()) && holds_all_of(x.dtype(), from)));
    if (from != x.dtype() && !keeps_numbers) break;
    x = x.operand(0);
  }
  return x;
}

std::optional<Predictor> classifier_of_scores(Value scores) {
  Value x = source_of(scores);
  if (const auto* machine = x.produced_by<Svm>();
      machine != nullptr && machine->gives == Svm::Gives::kProbabilities) {
    return support_vector_classifier(*x.producer());
  }
  const bool is_normalised = x.produced_by<Normalise>() != nullptr &&
                             x.produced_by<Normalise>()->norm == Normalise::Norm::kL1;
  if (is_normalised) x = source_of(x.operand(0));
  const bool is_softmax =
      x.produced_by<Softmax>() != nullptr && x.dim(x.produced_by<Softmax>()->axis) == x.size();
  const bool is_sigmoid =
      x.produced_by<Unary>() != nullptr && x.produced_by<Unary>()->kind == Unary::Kind::kSigmoid;
  if (is_softmax || is_sigmoid) x = source_of(x.operand(0));
  if (x.produced_by<LinearModel>() != nullptr && (is_softmax || is_sigmoid))
    return glm_classifier(*x.producer(), is_softmax, is_normalised);
  if (!is_summed_forest(x) || is_sigmoid || (is_normalised && !is_softmax)) return std::nullopt;
  return Predictor{type::kTreeEnsembleClassifier,
                   forest(*x.producer(),
                          is_softmax ? transform::kClassificationSoftMax : transform::kNoTransform),
                   x.operand(0)};
}

Predictor support_vector_classifier(const Node& node) {
  namespace f = pb::support_vector_classifier;
  const Svm& op = *node.as<Svm>();
  Writer body;
  body.message(f::kKernel, kernel_of(op))
      .integers(f::kNumberOfSupportVectorsPerClass, op.counts)
      .message(f::kDenseSupportVectors, dense_vectors(node));
  for (const Row& row : rows_of(node.input(Svm::kCoefficients)))
    body.message(f::kCoefficients, doubles(pb::coefficients::kAlpha, row));
  body.fields(doubles(f::kRho, rho_of(node)));
  if (op.gives == Svm::Gives::kProbabilities) {
    body.fields(doubles(f::kProbA, numbers_of(node.input(Svm::kSlopes))))
        .fields(doubles(f::kProbB, numbers_of(node.input(Svm::kIntercepts))));
  }
  return {type::kSupportVectorClassifier, body, node.input(0)};
}

std::vector<Predictor> regressors(const Node& node) {
  if (is_summed_forest(node.output()))
    return {{type::kTreeEnsembleRegressor, forest(node, transform::kNoTransform), node.input(0)}};
  if (node.as<Svm>() != nullptr && node.as<Svm>()->counts.empty())
    return {support_vector_regressor(node)};
  std::vector<Predictor> each;  // A linear regressor gives one number.
  for (const Row& row :
       node.as<LinearModel>() != nullptr ? affine_rows(node) : std::vector<Row>()) {
    each.push_back({type::kGlmRegressor, glm({row}), node.input(0)});
  }
  return each;
}

}  // namespace pippin::coreml::classical
