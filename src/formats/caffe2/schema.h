// Field numbers of Caffe2's protobuf messages, as far as Pippin uses them.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "base/dtype.h"

namespace pippin::caffe2 {

/// A model is a folder with these two.
constexpr std::string_view kInitFile = "init_net.pb";
constexpr std::string_view kPredictFile = "predict_net.pb";

namespace net_def {
constexpr int kName = 1, kOp = 2, kArg = 6, kExternalInput = 7, kExternalOutput = 8;
}

namespace operator_def {
constexpr int kInput = 1, kOutput = 2, kName = 3, kType = 4, kArg = 5;
}

namespace argument {
constexpr int kName = 1, kF = 2, kI = 3, kS = 4, kFloats = 5, kInts = 6, kStrings = 7, kN = 8,
              kTensors = 11;
}

namespace tensor_proto {
constexpr int kDims = 1, kDataType = 2, kName = 7;
}

/// The argument of a net that lists its inputs' types. Pippin writes a free size as -1.
constexpr std::string_view kInputTypes = "input_shape_info";
/// Pippin's own argument, followed by a port's name, for the name that it had in the source.
constexpr std::string_view kSourceNamePrefix = "com.pippin.source_name.";

/// The codes of element types.
constexpr auto kDataTypes = std::to_array<std::pair<int, DType>>({
    {1, DType::kFloat32},
    {2, DType::kInt32},
    {5, DType::kBool},
    {6, DType::kUInt8},
    {7, DType::kInt8},
    {8, DType::kUInt16},
    {9, DType::kInt16},
    {10, DType::kInt64},
    {12, DType::kFloat16},
    {13, DType::kFloat64},
});

}  // namespace pippin::caffe2
