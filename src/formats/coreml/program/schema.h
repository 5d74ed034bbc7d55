// How an ML Program is encoded: field numbers (one namespace a message), type codes and names.
#pragma once

#include <optional>
#include <string_view>

#include "base/dtype.h"

namespace pippin::coreml {
namespace mil {

namespace program {
constexpr int kVersion = 1;
constexpr int kFunctions = 2;
constexpr int kDocString = 3;
constexpr int kAttributes = 4;
}  // namespace program

namespace function {
constexpr int kInputs = 1;
constexpr int kOpset = 2;
constexpr int kBlockSpecializations = 3;
constexpr int kAttributes = 4;
}  // namespace function

namespace block {
constexpr int kInputs = 1;
constexpr int kOutputs = 2;
constexpr int kOperations = 3;
constexpr int kAttributes = 4;
}  // namespace block

namespace operation {
constexpr int kType = 1;
constexpr int kInputs = 2;
constexpr int kOutputs = 3;
constexpr int kBlocks = 4;
constexpr int kAttributes = 5;
}  // namespace operation

namespace argument {
constexpr int kArguments = 1;
}

namespace binding {
constexpr int kName = 1;
constexpr int kValue = 2;
}  // namespace binding

namespace named_value_type {
constexpr int kName = 1;
constexpr int kType = 2;
}  // namespace named_value_type

namespace value_type {
constexpr int kTensorType = 1;
constexpr int kListType = 2;
constexpr int kTupleType = 3;
constexpr int kDictionaryType = 4;
constexpr int kStateType = 5;
}  // namespace value_type

namespace tensor_type {
constexpr int kDataType = 1;
constexpr int kRank = 2;
constexpr int kDimensions = 3;
constexpr int kAttributes = 4;
}  // namespace tensor_type

namespace list_type {
constexpr int kType = 1;
constexpr int kLength = 2;
}  // namespace list_type

namespace dictionary_type {
constexpr int kKeyType = 1;
constexpr int kValueType = 2;
}  // namespace dictionary_type

namespace state_type {
constexpr int kWrappedType = 1;
}

namespace dimension {
constexpr int kConstant = 1;
constexpr int kUnknown = 2;
}  // namespace dimension

namespace constant_dimension {
constexpr int kSize = 1;
}

namespace unknown_dimension {
constexpr int kVariadic = 1;
}

namespace value {
constexpr int kDocString = 1;
constexpr int kType = 2;
constexpr int kImmediateValue = 3;
constexpr int kBlobFileValue = 5;
}  // namespace value

namespace immediate_value {
constexpr int kTensor = 1;
constexpr int kTuple = 2;
constexpr int kList = 3;
constexpr int kDictionary = 4;
}  // namespace immediate_value

namespace blob_file_value {
constexpr int kFileName = 1;
constexpr int kOffset = 2;
}  // namespace blob_file_value

namespace tensor_value {
constexpr int kFloats = 1;
constexpr int kInts = 2;
constexpr int kBools = 3;
constexpr int kStrings = 4;
constexpr int kLongInts = 5;
constexpr int kDoubles = 6;
constexpr int kBytes = 7;
}  // namespace tensor_value

namespace list_value {
constexpr int kValues = 1;
}

/// The only field of RepeatedFloats, RepeatedInts and their like.
constexpr int kRepeatedValues = 1;

}  // namespace mil

/// An element type as a file has it. Those of 1, 3 and 6 bits are held in the next wider DType.
struct StoredType {
  DType dtype;
  int bits;
};
/// MIL's code for an element type. Refuses one that MIL lacks.
int data_type_code(StoredType stored);
/// Fails on an unknown code.
StoredType stored_type(int64_t code);

/// Whether MIL's own syntax uses the word.
bool is_reserved_name(std::string_view name);
/// An identifier that is not reserved.
bool is_legal_name(std::string_view name);

}  // namespace pippin::coreml
