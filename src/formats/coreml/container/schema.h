// Field numbers of the messages that every Core ML model has: one namespace a message.
#pragma once

namespace pippin::coreml::proto {

namespace model {
constexpr int kSpecificationVersion = 1;
constexpr int kDescription = 2;
constexpr int kIsUpdatable = 10;
constexpr int kPipelineClassifier = 200;
constexpr int kPipelineRegressor = 201;
constexpr int kPipeline = 202;
constexpr int kGlmRegressor = 300;
constexpr int kSupportVectorRegressor = 301;
constexpr int kTreeEnsembleRegressor = 302;
constexpr int kNeuralNetworkRegressor = 303;
constexpr int kBayesianProbitRegressor = 304;
constexpr int kGlmClassifier = 400;
constexpr int kSupportVectorClassifier = 401;
constexpr int kTreeEnsembleClassifier = 402;
constexpr int kNeuralNetworkClassifier = 403;
constexpr int kKNearestNeighborsClassifier = 404;
constexpr int kNeuralNetwork = 500;
constexpr int kItemSimilarityRecommender = 501;
constexpr int kMlProgram = 502;
constexpr int kCustomModel = 555;
constexpr int kLinkedModel = 556;
constexpr int kClassConfidenceThresholding = 560;
constexpr int kOneHotEncoder = 600;
constexpr int kImputer = 601;
constexpr int kFeatureVectorizer = 602;
constexpr int kDictVectorizer = 603;
constexpr int kScaler = 604;
constexpr int kCategoricalMapping = 606;
constexpr int kNormalizer = 607;
constexpr int kArrayFeatureExtractor = 609;
constexpr int kNonMaximumSuppression = 610;
constexpr int kIdentity = 900;
constexpr int kTextClassifier = 2000;
constexpr int kWordTagger = 2001;
constexpr int kVisionFeaturePrint = 2002;
constexpr int kSoundAnalysisPreprocessing = 2003;
constexpr int kGazetteer = 2004;
constexpr int kWordEmbedding = 2005;
constexpr int kAudioFeaturePrint = 2006;
constexpr int kSerializedModel = 3000;
}  // namespace model

namespace pipeline {
constexpr int kModels = 1;
constexpr int kNames = 2;
}  // namespace pipeline

namespace pipeline_classifier {
constexpr int kPipeline = 1;
}

namespace model_description {
constexpr int kFunctions = 20;
constexpr int kDefaultFunctionName = 21;
constexpr int kMetadata = 100;
constexpr int kInput = 1;
constexpr int kOutput = 10;
constexpr int kState = 13;
constexpr int kPredictedFeatureName = 11;
constexpr int kPredictedProbabilitiesName = 12;
constexpr int kTrainingInput = 50;
}  // namespace model_description

namespace function_description {
constexpr int kName = 1;
constexpr int kInput = 2;
constexpr int kOutput = 3;
constexpr int kState = 6;
constexpr int kPredictedFeatureName = 4;
constexpr int kPredictedProbabilitiesName = 5;
}  // namespace function_description

namespace metadata {
constexpr int kShortDescription = 1;
constexpr int kVersionString = 2;
constexpr int kAuthor = 3;
constexpr int kLicense = 4;
constexpr int kUserDefined = 100;
}  // namespace metadata

namespace feature_description {
constexpr int kName = 1;
constexpr int kShortDescription = 2;
constexpr int kType = 3;
}  // namespace feature_description

namespace feature_type {
constexpr int kInt64Type = 1;
constexpr int kDoubleType = 2;
constexpr int kStringType = 3;
constexpr int kImageType = 4;
constexpr int kMultiArrayType = 5;
constexpr int kDictionaryType = 6;
constexpr int kSequenceType = 7;
constexpr int kStateType = 8;
constexpr int kIsOptional = 1000;
}  // namespace feature_type

namespace size_range {
constexpr int kLowerBound = 1;
constexpr int kUpperBound = 2;
}  // namespace size_range

namespace array_feature_type {
constexpr int kShape = 1;
constexpr int kDataType = 2;
constexpr int kEnumeratedShapes = 21;
constexpr int kShapeRange = 31;
constexpr int kIntDefaultValue = 41;
constexpr int kFloatDefaultValue = 51;
constexpr int kDoubleDefaultValue = 61;
}  // namespace array_feature_type

namespace shape {
constexpr int kShape = 1;
}

namespace enumerated_shapes {
constexpr int kShapes = 1;
}

namespace shape_range {
constexpr int kSizeRanges = 1;
}

namespace image_feature_type {
constexpr int kWidth = 1;
constexpr int kHeight = 2;
constexpr int kEnumeratedSizes = 21;
constexpr int kImageSizeRange = 31;
constexpr int kColorSpace = 3;
}  // namespace image_feature_type

namespace image_size {
constexpr int kWidth = 1;
constexpr int kHeight = 2;
}  // namespace image_size

namespace enumerated_image_sizes {
constexpr int kSizes = 1;
}

namespace image_size_range {
constexpr int kWidthRange = 1;
constexpr int kHeightRange = 2;
}  // namespace image_size_range

namespace dictionary_feature_type {
constexpr int kInt64KeyType = 1;
constexpr int kStringKeyType = 2;
}  // namespace dictionary_feature_type

namespace state_feature_type {
constexpr int kArrayType = 1;
}

namespace string_vector {
constexpr int kVector = 1;
}

namespace int64_vector {
constexpr int kVector = 1;
}

namespace non_maximum_suppression {
constexpr int kPickTop = 1;
constexpr int kStringClassLabels = 100;
constexpr int kInt64ClassLabels = 101;
constexpr int kIouThreshold = 110;
constexpr int kConfidenceThreshold = 111;
constexpr int kConfidenceInputFeatureName = 200;
constexpr int kCoordinatesInputFeatureName = 201;
constexpr int kIouThresholdInputFeatureName = 202;
constexpr int kConfidenceThresholdInputFeatureName = 203;
constexpr int kConfidenceOutputFeatureName = 210;
constexpr int kCoordinatesOutputFeatureName = 211;
}  // namespace non_maximum_suppression

namespace pick_top {
constexpr int kPerClass = 1;
}

}  // namespace pippin::coreml::proto
