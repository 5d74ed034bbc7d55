// Field numbers and enum values of the classical models: one namespace a message.
#pragma once

namespace pippin::coreml::classical::pb {

namespace glm_classifier {
constexpr int kWeights = 1;
constexpr int kOffset = 2;
constexpr int kPostEvaluationTransform = 3;
constexpr int kClassEncoding = 4;
constexpr int kStringClassLabels = 100;
constexpr int kInt64ClassLabels = 101;
constexpr int kLogit = 0;
constexpr int kProbit = 1;
constexpr int kReferenceClass = 0;
constexpr int kOneVsRest = 1;
}  // namespace glm_classifier

namespace double_array {
constexpr int kValue = 1;
}

namespace glm_regressor {
constexpr int kWeights = 1;
constexpr int kOffset = 2;
constexpr int kPostEvaluationTransform = 3;
constexpr int kNoTransform = 0;
constexpr int kLogit = 1;
constexpr int kProbit = 2;
}  // namespace glm_regressor

namespace rbf_kernel {
constexpr int kGamma = 1;
}

namespace poly_kernel {
constexpr int kDegree = 1;
constexpr int kC = 2;
constexpr int kGamma = 3;
}  // namespace poly_kernel

namespace sigmoid_kernel {
constexpr int kGamma = 1;
constexpr int kC = 2;
}  // namespace sigmoid_kernel

namespace kernel {
constexpr int kLinearKernel = 1;
constexpr int kRbfKernel = 2;
constexpr int kPolyKernel = 3;
constexpr int kSigmoidKernel = 4;
}  // namespace kernel

namespace sparse_node {
constexpr int kIndex = 1;
constexpr int kValue = 2;
}  // namespace sparse_node

namespace sparse_vector {
constexpr int kNodes = 1;
}

namespace sparse_support_vectors {
constexpr int kVectors = 1;
}

namespace dense_vector {
constexpr int kValues = 1;
}

namespace dense_support_vectors {
constexpr int kVectors = 1;
}

namespace coefficients {
constexpr int kAlpha = 1;
}

namespace support_vector_regressor {
constexpr int kKernel = 1;
constexpr int kSparseSupportVectors = 2;
constexpr int kDenseSupportVectors = 3;
constexpr int kCoefficients = 4;
constexpr int kRho = 5;
}  // namespace support_vector_regressor

namespace support_vector_classifier {
constexpr int kKernel = 1;
constexpr int kNumberOfSupportVectorsPerClass = 2;
constexpr int kSparseSupportVectors = 3;
constexpr int kDenseSupportVectors = 4;
constexpr int kCoefficients = 5;
constexpr int kRho = 6;
constexpr int kProbA = 7;
constexpr int kProbB = 8;
constexpr int kStringClassLabels = 100;
constexpr int kInt64ClassLabels = 101;
}  // namespace support_vector_classifier

namespace tree_ensemble_parameters {
constexpr int kNodes = 1;
constexpr int kNumPredictionDimensions = 2;
constexpr int kBasePredictionValue = 3;
}  // namespace tree_ensemble_parameters

namespace tree_node {
constexpr int kTreeId = 1;
constexpr int kNodeId = 2;
constexpr int kNodeBehavior = 3;
constexpr int kBranchFeatureIndex = 10;
constexpr int kBranchFeatureValue = 11;
constexpr int kTrueChildNodeId = 12;
constexpr int kFalseChildNodeId = 13;
constexpr int kMissingValueTracksTrueChild = 14;
constexpr int kEvaluationInfo = 20;
constexpr int kBranchOnValueLessThanEqual = 0;
constexpr int kBranchOnValueLessThan = 1;
constexpr int kBranchOnValueGreaterThanEqual = 2;
constexpr int kBranchOnValueGreaterThan = 3;
constexpr int kBranchOnValueEqual = 4;
constexpr int kBranchOnValueNotEqual = 5;
constexpr int kLeafNode = 6;
}  // namespace tree_node

namespace evaluation_info {
constexpr int kEvaluationIndex = 1;
constexpr int kEvaluationValue = 2;
}  // namespace evaluation_info

namespace tree_ensemble_classifier {
constexpr int kTreeEnsemble = 1;
constexpr int kPostEvaluationTransform = 2;
constexpr int kStringClassLabels = 100;
constexpr int kInt64ClassLabels = 101;
}  // namespace tree_ensemble_classifier

namespace scaler {
constexpr int kShiftValue = 1;
constexpr int kScaleValue = 2;
}  // namespace scaler

namespace imputer {
constexpr int kImputedDoubleValue = 1;
constexpr int kImputedInt64Value = 2;
constexpr int kImputedStringValue = 3;
constexpr int kImputedDoubleArray = 4;
constexpr int kImputedInt64Array = 5;
constexpr int kReplaceDoubleValue = 11;
constexpr int kReplaceInt64Value = 12;
constexpr int kReplaceStringValue = 13;
}  // namespace imputer

namespace normalizer {
constexpr int kNormType = 1;
constexpr int kLMax = 0;
constexpr int kL1 = 1;
constexpr int kL2 = 2;
}  // namespace normalizer

namespace one_hot_encoder {
constexpr int kStringCategories = 1;
constexpr int kInt64Categories = 2;
constexpr int kHandleUnknown = 11;
constexpr int kErrorOnUnknown = 0;
constexpr int kIgnoreUnknown = 1;
}  // namespace one_hot_encoder

namespace categorical_mapping {
constexpr int kStringToInt64Map = 1;
constexpr int kInt64ToStringMap = 2;
constexpr int kStrValue = 101;
constexpr int kInt64Value = 102;
}  // namespace categorical_mapping

namespace dict_vectorizer {
constexpr int kStringToIndex = 1;
constexpr int kInt64ToIndex = 2;
}  // namespace dict_vectorizer

namespace feature_vectorizer {
constexpr int kInputList = 1;
}

namespace input_column {
constexpr int kInputColumn = 1;
constexpr int kInputDimensions = 2;
}  // namespace input_column

namespace array_feature_extractor {
constexpr int kExtractIndex = 1;
}

namespace string_to_int64_map {
constexpr int kMap = 1;
}

namespace int64_vector {
constexpr int kVector = 1;
}

namespace double_vector {
constexpr int kVector = 1;
}

namespace tree_ensemble_post_evaluation_transform {
constexpr int kNoTransform = 0;
constexpr int kClassificationSoftMax = 1;
constexpr int kRegressionLogistic = 2;
constexpr int kClassificationSoftMaxWithZeroClassReference = 3;
}  // namespace tree_ensemble_post_evaluation_transform

namespace map_entry {
constexpr int kKey = 1;
constexpr int kValue = 2;
}  // namespace map_entry

}  // namespace pippin::coreml::classical::pb
