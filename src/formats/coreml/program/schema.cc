#include "formats/coreml/program/schema.h"

#include <array>

#include "base/lists.h"

namespace pippin::coreml {
namespace {

struct DataType {
  int code;
  DType dtype;
  int bits;
};

constexpr auto kDataTypes = std::to_array<DataType>({
    {1, DType::kBool, 8},        {2, DType::kString, 64},   {10, DType::kFloat16, 16},
    {11, DType::kFloat32, 32},   {12, DType::kFloat64, 64}, {13, DType::kBFloat16, 16},
    {21, DType::kInt8, 8},       {22, DType::kInt16, 16},   {23, DType::kInt32, 32},
    {24, DType::kInt64, 64},     {25, DType::kInt4, 4},     {31, DType::kUInt8, 8},
    {32, DType::kUInt16, 16},    {33, DType::kUInt32, 32},  {34, DType::kUInt64, 64},
    {35, DType::kUInt4, 4},      {36, DType::kUInt2, 2},    {37, DType::kUInt2, 1},
    {38, DType::kUInt8, 6},      {39, DType::kUInt4, 3},    {40, DType::kFloat8E4M3, 8},
    {41, DType::kFloat8E5M2, 8},
});

constexpr auto kReservedNames = std::to_array<std::string_view>({
    "any",    "bf16",   "bool",  "dict",  "false",  "fp16",   "fp32",    "fp64",
    "func",   "int16",  "int32", "int64", "int8",   "list",   "program", "state",
    "string", "tensor", "true",  "tuple", "uint16", "uint32", "uint64",  "uint8",
});

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_name_character(char c) {
  return is_digit(c) || c == '_' || ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z');
}

}  // namespace

int data_type_code(StoredType stored) {
  for (const DataType& type : kDataTypes) {
    if (type.dtype == stored.dtype && type.bits == stored.bits) return type.code;
  }
  refuse("an ML Program has no element type {}", stored.dtype);
}

StoredType stored_type(int64_t code) {
  for (const DataType& type : kDataTypes) {
    if (type.code == code) return {type.dtype, type.bits};
  }
  fail("{} is not the code of an element type", code);
}

bool is_reserved_name(std::string_view name) { return contains(kReservedNames, name); }

bool is_legal_name(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) && !is_reserved_name(name) &&
         std::all_of(name.begin(), name.end(), is_name_character);
}

}  // namespace pippin::coreml
