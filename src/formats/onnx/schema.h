// Field numbers of ONNX's protobuf messages, as far as Pippin uses them.
#pragma once

#include <array>
#include <utility>

#include "base/dtype.h"

namespace pippin::onnx {

namespace model_proto {
constexpr int kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kModelVersion = 5,
              kDocString = 6, kGraph = 7, kOpsetImport = 8, kMetadataProps = 14, kTrainingInfo = 20,
              kFunctions = 25;
}

namespace training_info_proto {
constexpr int kInitialization = 1, kAlgorithm = 2;
}

namespace operator_set_id_proto {
constexpr int kDomain = 1, kVersion = 2;
}

namespace graph_proto {
constexpr int kNode = 1, kName = 2, kInitializer = 5, kDocString = 10, kInput = 11, kOutput = 12,
              kValueInfo = 13, kSparseInitializer = 15;
}

namespace function_proto {
constexpr int kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9, kDomain = 10,
              kAttributeProto = 11, kOverload = 13;
}

namespace node_proto {
constexpr int kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7,
              kOverload = 8;
}

namespace attribute_proto {
constexpr int kName = 1, kF = 2, kI = 3, kS = 4, kT = 5, kG = 6, kFloats = 7, kInts = 8,
              kStrings = 9, kTensors = 10, kGraphs = 11, kTp = 14, kType = 20, kRefAttrName = 21,
              kSparseTensor = 22, kSparseTensors = 23;
}

namespace value_info_proto {
constexpr int kName = 1, kType = 2, kDocString = 3;
}

namespace tensor_proto {
constexpr int kDims = 1, kDataType = 2, kSegment = 3, kFloatData = 4, kInt32Data = 5,
              kStringData = 6, kInt64Data = 7, kName = 8, kRawData = 9, kDoubleData = 10,
              kUint64Data = 11, kExternalData = 13, kDataLocation = 14;
}

namespace sparse_tensor_proto {
constexpr int kValues = 1, kIndices = 2, kDims = 3;
}

namespace type_proto {
constexpr int kTensorType = 1, kSequenceType = 4, kMapType = 5, kOptionalType = 9;
namespace tensor {
constexpr int kElemType = 1, kShape = 2;
}
namespace sequence {
constexpr int kElemType = 1;
}
namespace map {
constexpr int kKeyType = 1, kValueType = 2;
}
namespace optional {
constexpr int kElemType = 1;
}
}  // namespace type_proto

namespace tensor_shape_proto {
constexpr int kDim = 1;
namespace dimension {
constexpr int kDimValue = 1, kDimParam = 2;
}
}  // namespace tensor_shape_proto

enum class AttributeType {
  kUndefined = 0,
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8,
  kSparseTensor = 11,
  kTypeProto = 13,
};

/// TensorProto's `data_location` for a tensor in another file.
constexpr int kExternalLocation = 1;

/// Pippin's own metadata key, followed by a port's name, for the name that it had in the source.
constexpr std::string_view kSourceNamePrefix = "com.pippin.source_name.";

/// The codes of element types.
constexpr auto kDataTypes = std::to_array<std::pair<int, DType>>({
    {1, DType::kFloat32},       {2, DType::kUInt8},       {3, DType::kInt8},
    {4, DType::kUInt16},        {5, DType::kInt16},       {6, DType::kInt32},
    {7, DType::kInt64},         {8, DType::kString},      {9, DType::kBool},
    {10, DType::kFloat16},      {11, DType::kFloat64},    {12, DType::kUInt32},
    {13, DType::kUInt64},       {16, DType::kBFloat16},   {17, DType::kFloat8E4M3},
    {18, DType::kFloat8E4M3Uz}, {19, DType::kFloat8E5M2}, {20, DType::kFloat8E5M2Uz},
    {21, DType::kUInt4},        {22, DType::kInt4},       {23, DType::kFloat4E2M1},
    {25, DType::kUInt2},        {26, DType::kInt2},
});

}  // namespace pippin::onnx
