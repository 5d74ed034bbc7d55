// The same for the layers that came with exact ranks, from iOS 13 on.
#pragma once

namespace pippin::coreml::nn::pb {

namespace branch {
constexpr int kIfBranch = 1;
constexpr int kElseBranch = 2;
}  // namespace branch

namespace loop {
constexpr int kMaxLoopIterations = 1;
constexpr int kConditionVar = 2;
constexpr int kConditionNetwork = 3;
constexpr int kBodyNetwork = 4;
}  // namespace loop

namespace less_than {
constexpr int kAlpha = 2;
}

namespace equal {
constexpr int kAlpha = 1;
}

namespace convolution_3d {
constexpr int kOutputChannels = 1;
constexpr int kInputChannels = 2;
constexpr int kNGroups = 10;
constexpr int kKernelDepth = 20;
constexpr int kKernelHeight = 21;
constexpr int kKernelWidth = 22;
constexpr int kStrideDepth = 31;
constexpr int kStrideHeight = 32;
constexpr int kStrideWidth = 33;
constexpr int kDilationDepth = 40;
constexpr int kDilationHeight = 41;
constexpr int kDilationWidth = 42;
constexpr int kHasBias = 50;
constexpr int kWeights = 60;
constexpr int kBias = 61;
constexpr int kPaddingType = 70;
constexpr int kCustomPaddingFront = 80;
constexpr int kCustomPaddingBack = 81;
constexpr int kCustomPaddingTop = 82;
constexpr int kCustomPaddingBottom = 83;
constexpr int kCustomPaddingLeft = 84;
constexpr int kCustomPaddingRight = 85;
constexpr int kIsDeconvolution = 86;
constexpr int kOutputShape = 87;
constexpr int kCustom = 0;
constexpr int kValid = 1;
constexpr int kSame = 2;
}  // namespace convolution_3d

namespace embedding_nd {
constexpr int kVocabSize = 1;
constexpr int kEmbeddingSize = 2;
constexpr int kHasBias = 3;
constexpr int kWeights = 20;
constexpr int kBias = 21;
}  // namespace embedding_nd

namespace pooling_3d {
constexpr int kType = 1;
constexpr int kKernelDepth = 2;
constexpr int kKernelHeight = 3;
constexpr int kKernelWidth = 4;
constexpr int kStrideDepth = 5;
constexpr int kStrideHeight = 6;
constexpr int kStrideWidth = 7;
constexpr int kPaddingType = 15;
constexpr int kCustomPaddingFront = 8;
constexpr int kCustomPaddingBack = 9;
constexpr int kCustomPaddingTop = 10;
constexpr int kCustomPaddingBottom = 11;
constexpr int kCustomPaddingLeft = 12;
constexpr int kCustomPaddingRight = 13;
constexpr int kCountExcludePadding = 14;
constexpr int kMax = 0;
constexpr int kAverage = 1;
constexpr int kCustom = 0;
constexpr int kValid = 1;
constexpr int kSame = 2;
}  // namespace pooling_3d

namespace global_pooling_3d {
constexpr int kType = 1;
constexpr int kMax = 0;
constexpr int kAverage = 1;
}  // namespace global_pooling_3d

namespace transpose {
constexpr int kAxes = 1;
}

namespace batched_mat_mul {
constexpr int kTransposeA = 1;
constexpr int kTransposeB = 2;
constexpr int kWeightMatrixFirstDimension = 5;
constexpr int kWeightMatrixSecondDimension = 6;
constexpr int kHasBias = 7;
constexpr int kWeights = 8;
constexpr int kBias = 9;
}  // namespace batched_mat_mul

namespace concat_nd {
constexpr int kAxis = 1;
constexpr int kInterleave = 2;
}  // namespace concat_nd

namespace softmax_nd {
constexpr int kAxis = 1;
}

namespace reverse {
constexpr int kReverseDim = 1;
}

namespace reverse_seq {
constexpr int kBatchAxis = 1;
constexpr int kSequenceAxis = 2;
}  // namespace reverse_seq

namespace load_constant_nd {
constexpr int kShape = 1;
constexpr int kData = 2;
}  // namespace load_constant_nd

namespace fill_static {
constexpr int kValue = 1;
constexpr int kTargetShape = 2;
}  // namespace fill_static

namespace matrix_band_part {
constexpr int kNumLower = 1;
constexpr int kNumUpper = 2;
}  // namespace matrix_band_part

namespace upper_triangular {
constexpr int kK = 1;
}

namespace lower_triangular {
constexpr int kK = 1;
}

namespace broadcast_to_static {
constexpr int kTargetShape = 1;
}

namespace gather {
constexpr int kAxis = 1;
}

namespace scatter {
constexpr int kAxis = 1;
constexpr int kMode = 2;
}  // namespace scatter

namespace scatter_mode {
constexpr int kScatterUpdate = 0;
constexpr int kScatterAdd = 1;
constexpr int kScatterSub = 2;
constexpr int kScatterMul = 3;
constexpr int kScatterDiv = 4;
constexpr int kScatterMax = 5;
constexpr int kScatterMin = 6;
}  // namespace scatter_mode

namespace scatter_nd {
constexpr int kMode = 1;
}

namespace gather_along_axis {
constexpr int kAxis = 1;
}

namespace scatter_along_axis {
constexpr int kAxis = 1;
constexpr int kMode = 2;
}  // namespace scatter_along_axis

namespace stack {
constexpr int kAxis = 1;
}

namespace rank_preserving_reshape {
constexpr int kTargetShape = 1;
}

namespace constant_padding {
constexpr int kValue = 1;
constexpr int kPadAmounts = 2;
constexpr int kPadToGivenOutputSizeMode = 3;
}  // namespace constant_padding

namespace random_normal_static {
constexpr int kSeed = 1;
constexpr int kMean = 2;
constexpr int kStdDev = 3;
constexpr int kOutputShape = 4;
}  // namespace random_normal_static

namespace random_uniform_static {
constexpr int kSeed = 1;
constexpr int kMinVal = 2;
constexpr int kMaxVal = 3;
constexpr int kOutputShape = 4;
}  // namespace random_uniform_static

namespace random_bernoulli_static {
constexpr int kSeed = 1;
constexpr int kProb = 2;
constexpr int kOutputShape = 3;
}  // namespace random_bernoulli_static

namespace categorical_distribution {
constexpr int kSeed = 1;
constexpr int kNumSamples = 2;
constexpr int kIsLogits = 3;
constexpr int kEps = 4;
constexpr int kTemperature = 5;
}  // namespace categorical_distribution

namespace reduce_sum {
constexpr int kAxes = 1;
constexpr int kKeepDims = 2;
constexpr int kReduceAll = 3;
}  // namespace reduce_sum

namespace expand_dims {
constexpr int kAxes = 1;
}

namespace flatten_to_2d {
constexpr int kAxis = 1;
}

namespace reshape_static {
constexpr int kTargetShape = 1;
}

namespace squeeze {
constexpr int kAxes = 1;
constexpr int kSqueezeAll = 2;
}  // namespace squeeze

namespace top_k {
constexpr int kAxis = 1;
constexpr int kK = 2;
constexpr int kUseBottomK = 3;
}  // namespace top_k

namespace arg_max {
constexpr int kAxis = 1;
constexpr int kRemoveDim = 2;
}  // namespace arg_max

namespace split_nd {
constexpr int kAxis = 1;
constexpr int kNumSplits = 2;
constexpr int kSplitSizes = 3;
}  // namespace split_nd

namespace clip {
constexpr int kMinVal = 1;
constexpr int kMaxVal = 2;
}  // namespace clip

namespace slice_static {
constexpr int kBeginIds = 1;
constexpr int kBeginMasks = 2;
constexpr int kEndIds = 3;
constexpr int kEndMasks = 4;
constexpr int kStrides = 5;
constexpr int kSqueezeMasks = 6;
}  // namespace slice_static

namespace slice_dynamic {
constexpr int kBeginMasks = 2;
constexpr int kEndIds = 3;
constexpr int kEndMasks = 4;
constexpr int kStrides = 5;
constexpr int kSqueezeMasks = 6;
}  // namespace slice_dynamic

namespace tile {
constexpr int kReps = 1;
}

namespace gelu {
constexpr int kMode = 1;
constexpr int kTanhApproximation = 1;
constexpr int kSigmoidApproximation = 2;
}  // namespace gelu

namespace range_static {
constexpr int kEndValue = 1;
constexpr int kStartValue = 2;
constexpr int kStepSizeValue = 3;
}  // namespace range_static

namespace range_dynamic {
constexpr int kStartValue = 2;
constexpr int kStepSizeValue = 3;
}  // namespace range_dynamic

namespace sliding_windows {
constexpr int kAxis = 1;
constexpr int kWindowSize = 2;
constexpr int kStep = 3;
}  // namespace sliding_windows

namespace layer_normalization {
constexpr int kNormalizedShape = 1;
constexpr int kEps = 2;
constexpr int kGamma = 3;
constexpr int kBeta = 4;
}  // namespace layer_normalization

namespace non_maximum_suppression {
constexpr int kIouThreshold = 1;
constexpr int kScoreThreshold = 2;
constexpr int kMaxBoxes = 3;
constexpr int kPerClassSuppression = 4;
}  // namespace non_maximum_suppression

namespace clamped_relu {
constexpr int kAlpha = 1;
constexpr int kBeta = 2;
}  // namespace clamped_relu

namespace arg_sort {
constexpr int kAxis = 1;
constexpr int kDescending = 2;
}  // namespace arg_sort

namespace slice_by_size {
constexpr int kSize = 2;
constexpr int kAxis = 3;
}  // namespace slice_by_size

namespace one_hot {
constexpr int kOneHotVectorSize = 1;
constexpr int kAxis = 2;
constexpr int kOnValue = 3;
constexpr int kOffValue = 4;
}  // namespace one_hot

namespace cum_sum {
constexpr int kAxis = 1;
constexpr int kExcludeFinalSum = 2;
constexpr int kReverse = 3;
}  // namespace cum_sum

}  // namespace pippin::coreml::nn::pb
