// The numbers of an .aimodel's program: MLIR bytecode, version 6, in Apple's dialect `aicode`.
// Apple publishes no specification, so the tests tie each of these to its tools.
#pragma once

#include <array>
#include <string_view>

#include "base/dtype.h"

namespace pippin::coreai {

inline constexpr const char* kProgramFile = "main.mlirb";
inline constexpr const char* kHashFile = "main.hash";
inline constexpr const char* kMetadataFile = "metadata.json";

inline constexpr std::string_view kMagic = "ML\xEFR";
inline constexpr uint64_t kBytecodeVersion = 6;
inline constexpr std::string_view kDialect = "aicode";
inline constexpr uint64_t kDialectVersion = 2;
/// An asset's version is a date. This is the latest that iOS 27 takes.
inline constexpr uint64_t kNewestVersion = 20260409;
inline constexpr const char* kMainFunction = "main";
/// The attribute that names a function's argument or result.
inline constexpr const char* kNameKey = "aicode.name";
inline constexpr int64_t kUnknownSize = INT64_MIN;

namespace section {
enum : uint8_t {
  kStrings = 0,
  kDialects = 1,
  kEntries = 2,
  kEntrySizes = 3,
  kOps = 4,
  kResources = 5,
  kResourceIndex = 6,
  kVersionOfDialect = 7,
  kProperties = 8,
  kAligned = 0x80,  ///< A flag: an alignment and padding follow the length.
};
}  // namespace section

/// What follows an op's name and location.
namespace has {
enum : uint8_t {
  kDictionary = 0x01,
  kResults = 0x02,
  kOperands = 0x04,
  kRegions = 0x10,
  kUseOrder = 0x20,
  kProperties = 0x40,
};
}  // namespace has

enum class AttributeCode : uint8_t {
  kString = 1,
  kInteger = 2,
  kFloat = 3,
  kType = 4,
  kArray = 5,
  kInlineTensor = 6,
  kResource = 7,
  kNamed = 9,
  kSymbol = 14,
  kBoundConstant = 16,
  kPadMode = 17,
  kGeluMode = 19,
  kScatterMode = 20,
  kScanMode = 25,
  kPixelFormat = 27,
  kFile = 30,
  kSpan = 31,
  kLocation = 40,
  kInterpolation = 43,
  kDictionary = 45,
  kUnit = 46,
};

enum class TypeCode : uint8_t {
  kTensor = 2,
  kSparseTensor = 3,
  kFunction = 30,
  kHandle = 31,
  kToken = 32,
  kSymbol = 33,
  kImage = 39,
};

enum class PadMode : uint8_t { kCircular, kConstant, kReflect, kReplicate, kSymmetric };
enum class GeluMode : uint8_t { kExact, kTanh, kSigmoid };
enum class UpdateMode : uint8_t { kReplace, kAdd, kSub, kMul, kDiv, kMax, kMin };
enum class ScanMode : uint8_t { kSum, kProduct, kMin, kMax };
enum class Interpolation : uint8_t { kLinear, kNearest };
enum class PixelFormat : uint32_t { kRgb = 24, kArgb = 32, kBgra = 0x42475241 };

/// An element type. In a resource, one of under 8 bits is packed from each byte's low bit.
struct Element {
  uint64_t code;
  DType dtype;  ///< That holds it in a Tensor.
  int bits;
  bool operator==(const Element& other) const = default;
};

/// Where several have one dtype, that dtype's own comes first.
inline constexpr auto kElements = std::to_array<Element>({
    {4, DType::kBool, 8},        {5, DType::kFloat64, 64},    {6, DType::kFloat32, 32},
    {7, DType::kFloat16, 16},    {8, DType::kBFloat16, 16},   {9, DType::kFloat8E5M2, 8},
    {10, DType::kFloat8E4M3, 8}, {17, DType::kInt64, 64},     {18, DType::kInt32, 32},
    {19, DType::kInt16, 16},     {20, DType::kInt8, 8},       {21, DType::kInt4, 4},
    {22, DType::kInt2, 2},       {23, DType::kUInt64, 64},    {24, DType::kUInt32, 32},
    {25, DType::kUInt16, 16},    {26, DType::kUInt8, 8},      {27, DType::kUInt4, 4},
    {28, DType::kUInt2, 2},      {29, DType::kUInt8, 1},      {36, DType::kUInt8, 6},
    {37, DType::kUInt8, 3},      {46, DType::kFloat4E2M1, 4},
});

}  // namespace pippin::coreai
