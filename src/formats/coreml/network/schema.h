// Field numbers and enum values of a NeuralNetwork and of its first layers: one namespace a
// message.
#pragma once

namespace pippin::coreml::nn::pb {

namespace neural_network {
constexpr int kLayers = 1;
constexpr int kPreprocessing = 2;
constexpr int kArrayInputShapeMapping = 5;
constexpr int kImageInputShapeMapping = 6;
}  // namespace neural_network

namespace image_scaler {
constexpr int kChannelScale = 10;
constexpr int kBlueBias = 20;
constexpr int kGreenBias = 21;
constexpr int kRedBias = 22;
constexpr int kGrayBias = 30;
}  // namespace image_scaler

namespace mean_image {
constexpr int kMeanImage = 1;
}

namespace preprocessing {
constexpr int kFeatureName = 1;
constexpr int kScaler = 10;
constexpr int kMeanImage = 11;
}  // namespace preprocessing

namespace activation_linear {
constexpr int kAlpha = 1;
constexpr int kBeta = 2;
}  // namespace activation_linear

namespace activation_prelu {
constexpr int kAlpha = 1;
}

namespace activation_parametric_softplus {
constexpr int kAlpha = 1;
constexpr int kBeta = 2;
}  // namespace activation_parametric_softplus

namespace activation {
constexpr int kLinear = 5;
constexpr int kReLU = 10;
constexpr int kLeakyReLU = 15;
constexpr int kThresholdedReLU = 20;
constexpr int kPReLU = 25;
constexpr int kTanh = 30;
constexpr int kScaledTanh = 31;
constexpr int kSigmoid = 40;
constexpr int kSigmoidHard = 41;
constexpr int kELU = 50;
constexpr int kSoftsign = 60;
constexpr int kSoftplus = 70;
constexpr int kParametricSoftplus = 71;
}  // namespace activation

namespace tensor {
constexpr int kRank = 1;
constexpr int kDimValue = 2;
}  // namespace tensor

namespace layer {
constexpr int kName = 1;
constexpr int kInput = 2;
constexpr int kOutput = 3;
constexpr int kInputTensor = 4;
constexpr int kOutputTensor = 5;
constexpr int kActivation = 130;
constexpr int kAdd = 230;
constexpr int kAverage = 240;
constexpr int kScale = 245;
constexpr int kBias = 250;
constexpr int kMax = 260;
constexpr int kMin = 261;
constexpr int kGru = 410;
constexpr int kCustom = 500;
constexpr int kClip = 660;
constexpr int kCeil = 665;
constexpr int kRound = 685;
constexpr int kTanh = 760;
constexpr int kReverse = 960;
}  // namespace layer

namespace border_amounts {
constexpr int kBorderAmounts = 10;
}

namespace edge_sizes {
constexpr int kStartEdgeSize = 1;
constexpr int kEndEdgeSize = 2;
}  // namespace edge_sizes

namespace valid_padding {
constexpr int kPaddingAmounts = 1;
}

namespace same_padding {
constexpr int kAsymmetryMode = 1;
}

namespace sampling_mode {
constexpr int kSamplingMethod = 1;
constexpr int kStrictAlignEndpointsMode = 0;
constexpr int kUpsampleMode = 2;
}  // namespace sampling_mode

namespace box_coordinates_mode {
constexpr int kBoxMode = 1;
}

namespace weight {
constexpr int kFloatValue = 1;
constexpr int kFloat16Value = 2;
constexpr int kRawValue = 30;
constexpr int kInt8RawValue = 31;
constexpr int kQuantization = 40;
}  // namespace weight

namespace quantization {
constexpr int kNumberOfBits = 1;
constexpr int kLinearQuantization = 101;
constexpr int kLookupTableQuantization = 102;
}  // namespace quantization

namespace linear_quantization {
constexpr int kScale = 1;
constexpr int kBias = 2;
}  // namespace linear_quantization

namespace look_up_table_quantization {
constexpr int kFloatValue = 1;
}

namespace convolution {
constexpr int kOutputChannels = 1;
constexpr int kKernelChannels = 2;
constexpr int kNGroups = 10;
constexpr int kKernelSize = 20;
constexpr int kStride = 30;
constexpr int kDilationFactor = 40;
constexpr int kValid = 50;
constexpr int kSame = 51;
constexpr int kIsDeconvolution = 60;
constexpr int kHasBias = 70;
constexpr int kWeights = 90;
constexpr int kBias = 91;
constexpr int kOutputShape = 100;
}  // namespace convolution

namespace inner_product {
constexpr int kInputChannels = 1;
constexpr int kOutputChannels = 2;
constexpr int kHasBias = 10;
constexpr int kWeights = 20;
constexpr int kBias = 21;
}  // namespace inner_product

namespace embedding {
constexpr int kInputDim = 1;
constexpr int kOutputChannels = 2;
constexpr int kHasBias = 10;
constexpr int kWeights = 20;
constexpr int kBias = 21;
}  // namespace embedding

namespace batchnorm {
constexpr int kChannels = 1;
constexpr int kComputeMeanVar = 5;
constexpr int kInstanceNormalization = 6;
constexpr int kEpsilon = 10;
constexpr int kGamma = 15;
constexpr int kBeta = 16;
constexpr int kMean = 17;
constexpr int kVariance = 18;
}  // namespace batchnorm

namespace pooling {
constexpr int kType = 1;
constexpr int kKernelSize = 10;
constexpr int kStride = 20;
constexpr int kValid = 30;
constexpr int kSame = 31;
constexpr int kIncludeLastPixel = 32;
constexpr int kAvgPoolExcludePadding = 50;
constexpr int kGlobalPooling = 60;
constexpr int kMax = 0;
constexpr int kAverage = 1;
constexpr int kL2 = 2;
}  // namespace pooling

namespace valid_complete_padding {
constexpr int kPaddingAmounts = 10;
}

namespace padding {
constexpr int kConstant = 1;
constexpr int kReflection = 2;
constexpr int kReplication = 3;
constexpr int kPaddingAmounts = 10;
}  // namespace padding

namespace padding_constant {
constexpr int kValue = 1;
}

namespace concat {
constexpr int kSequenceConcat = 100;
}

namespace lrn {
constexpr int kAlpha = 1;
constexpr int kBeta = 2;
constexpr int kLocalSize = 3;
constexpr int kK = 4;
}  // namespace lrn

namespace split {
constexpr int kNOutputs = 1;
}

namespace add {
constexpr int kAlpha = 1;
}

namespace multiply {
constexpr int kAlpha = 1;
}

namespace unary_function {
constexpr int kType = 1;
constexpr int kAlpha = 2;
constexpr int kEpsilon = 3;
constexpr int kShift = 4;
constexpr int kScale = 5;
constexpr int kSqrt = 0;
constexpr int kRsqrt = 1;
constexpr int kInverse = 2;
constexpr int kPower = 3;
constexpr int kExp = 4;
constexpr int kLog = 5;
constexpr int kAbs = 6;
constexpr int kThreshold = 7;
}  // namespace unary_function

namespace upsample {
constexpr int kScalingFactor = 1;
constexpr int kFractionalScalingFactor = 7;
constexpr int kMode = 5;
constexpr int kLinearUpsampleMode = 6;
constexpr int kNn = 0;
constexpr int kBilinear = 1;
constexpr int kDefault = 0;
constexpr int kAlignCornersTrue = 1;
constexpr int kAlignCornersFalse = 2;
}  // namespace upsample

namespace resize_bilinear {
constexpr int kTargetSize = 1;
constexpr int kMode = 2;
}  // namespace resize_bilinear

namespace crop_resize {
constexpr int kTargetSize = 1;
constexpr int kNormalizedCoordinates = 2;
constexpr int kMode = 3;
constexpr int kBoxIndicesMode = 4;
constexpr int kSpatialScale = 5;
}  // namespace crop_resize

namespace bias {
constexpr int kShape = 1;
constexpr int kBias = 2;
}  // namespace bias

namespace scale {
constexpr int kShapeScale = 1;
constexpr int kScale = 2;
constexpr int kHasBias = 3;
constexpr int kShapeBias = 4;
constexpr int kBias = 5;
}  // namespace scale

namespace load_constant {
constexpr int kShape = 1;
constexpr int kData = 2;
}  // namespace load_constant

namespace l2_normalize {
constexpr int kEpsilon = 1;
}

namespace flatten {
constexpr int kMode = 1;
constexpr int kChannelFirst = 0;
}  // namespace flatten

namespace reshape {
constexpr int kTargetShape = 1;
constexpr int kMode = 2;
constexpr int kChannelFirst = 0;
}  // namespace reshape

namespace permute {
constexpr int kAxis = 1;
}

namespace reorganize_data {
constexpr int kMode = 1;
constexpr int kBlockSize = 2;
constexpr int kSpaceToDepth = 0;
constexpr int kDepthToSpace = 1;
constexpr int kPixelShuffle = 2;
}  // namespace reorganize_data

namespace slice {
constexpr int kStartIndex = 1;
constexpr int kEndIndex = 2;
constexpr int kStride = 3;
constexpr int kAxis = 4;
constexpr int kChannelAxis = 0;
constexpr int kHeightAxis = 1;
constexpr int kWidthAxis = 2;
}  // namespace slice

namespace reduce {
constexpr int kMode = 1;
constexpr int kEpsilon = 2;
constexpr int kAxis = 3;
constexpr int kSum = 0;
constexpr int kAvg = 1;
constexpr int kProd = 2;
constexpr int kLogsum = 3;
constexpr int kSumsquare = 4;
constexpr int kL1 = 5;
constexpr int kL2 = 6;
constexpr int kMax = 7;
constexpr int kMin = 8;
constexpr int kArgmax = 9;
constexpr int kChw = 0;
constexpr int kHw = 1;
constexpr int kC = 2;
constexpr int kH = 3;
constexpr int kW = 4;
}  // namespace reduce

namespace crop {
constexpr int kCropAmounts = 1;
constexpr int kOffset = 5;
}  // namespace crop

namespace dot_product {
constexpr int kCosineSimilarity = 1;
}

namespace mean_variance_normalize {
constexpr int kAcrossChannels = 1;
constexpr int kNormalizeVariance = 2;
constexpr int kEpsilon = 3;
}  // namespace mean_variance_normalize

namespace sequence_repeat {
constexpr int kNRepetitions = 1;
}

namespace simple_recurrent {
constexpr int kInputVectorSize = 1;
constexpr int kOutputVectorSize = 2;
constexpr int kActivation = 10;
constexpr int kSequenceOutput = 15;
constexpr int kHasBiasVector = 20;
constexpr int kWeightMatrix = 30;
constexpr int kRecursionMatrix = 31;
constexpr int kBiasVector = 32;
constexpr int kReverseInput = 100;
}  // namespace simple_recurrent

namespace gru {
constexpr int kInputVectorSize = 1;
constexpr int kOutputVectorSize = 2;
constexpr int kActivations = 10;
constexpr int kSequenceOutput = 15;
constexpr int kHasBiasVectors = 20;
constexpr int kUpdateGateWeightMatrix = 30;
constexpr int kResetGateWeightMatrix = 31;
constexpr int kOutputGateWeightMatrix = 32;
constexpr int kUpdateGateRecursionMatrix = 50;
constexpr int kResetGateRecursionMatrix = 51;
constexpr int kOutputGateRecursionMatrix = 52;
constexpr int kUpdateGateBiasVector = 70;
constexpr int kResetGateBiasVector = 71;
constexpr int kOutputGateBiasVector = 72;
constexpr int kReverseInput = 100;
}  // namespace gru

namespace lstm {
constexpr int kSequenceOutput = 10;
constexpr int kHasBiasVectors = 20;
constexpr int kForgetBias = 30;
constexpr int kHasPeepholeVectors = 40;
constexpr int kCoupledInputAndForgetGate = 50;
constexpr int kCellClipThreshold = 60;
}  // namespace lstm

namespace lstm_weight {
constexpr int kInputGateWeightMatrix = 1;
constexpr int kForgetGateWeightMatrix = 2;
constexpr int kBlockInputWeightMatrix = 3;
constexpr int kOutputGateWeightMatrix = 4;
constexpr int kInputGateRecursionMatrix = 20;
constexpr int kForgetGateRecursionMatrix = 21;
constexpr int kBlockInputRecursionMatrix = 22;
constexpr int kOutputGateRecursionMatrix = 23;
constexpr int kInputGateBiasVector = 40;
constexpr int kForgetGateBiasVector = 41;
constexpr int kBlockInputBiasVector = 42;
constexpr int kOutputGateBiasVector = 43;
constexpr int kInputGatePeepholeVector = 60;
constexpr int kForgetGatePeepholeVector = 61;
constexpr int kOutputGatePeepholeVector = 62;
}  // namespace lstm_weight

namespace uni_directional_lstm {
constexpr int kInputVectorSize = 1;
constexpr int kOutputVectorSize = 2;
constexpr int kActivations = 10;
constexpr int kParams = 15;
constexpr int kWeightParams = 20;
constexpr int kReverseInput = 100;
}  // namespace uni_directional_lstm

namespace bi_directional_lstm {
constexpr int kInputVectorSize = 1;
constexpr int kOutputVectorSize = 2;
constexpr int kActivationsForwardLSTM = 10;
constexpr int kActivationsBackwardLSTM = 11;
constexpr int kParams = 15;
constexpr int kWeightParams = 20;
}  // namespace bi_directional_lstm

namespace custom {
constexpr int kClassName = 10;
constexpr int kWeights = 20;
constexpr int kParameters = 30;
constexpr int kDescription = 40;
}  // namespace custom

namespace custom_layer_param_value {
constexpr int kDoubleValue = 10;
constexpr int kStringValue = 20;
constexpr int kIntValue = 30;
constexpr int kLongValue = 40;
}  // namespace custom_layer_param_value

namespace neural_network_classifier {
constexpr int kLayers = 1;
constexpr int kPreprocessing = 2;
constexpr int kArrayInputShapeMapping = 5;
constexpr int kImageInputShapeMapping = 6;
constexpr int kStringClassLabels = 100;
constexpr int kInt64ClassLabels = 101;
constexpr int kLabelProbabilityLayerName = 200;
}  // namespace neural_network_classifier

}  // namespace pippin::coreml::nn::pb
