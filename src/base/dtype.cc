#include "base/dtype.h"

#include <array>
#include <cfloat>

namespace pippin {
namespace {

enum class Family { kBool, kSigned, kUnsigned, kFloat, kString };

struct Traits {
  std::string_view name;
  Family family;
  int bits;
  int digits;  ///< Binary digits of precision.
  double highest;
};

// In the order of DType.
constexpr auto kTraits = std::to_array<Traits>({
    {"bool", Family::kBool, 8, 1, 1},
    {"i2", Family::kSigned, 2, 1, 1},
    {"u2", Family::kUnsigned, 2, 2, 3},
    {"i4", Family::kSigned, 4, 3, 7},
    {"u4", Family::kUnsigned, 4, 4, 15},
    {"i8", Family::kSigned, 8, 7, 127},
    {"u8", Family::kUnsigned, 8, 8, 255},
    {"i16", Family::kSigned, 16, 15, 32767},
    {"u16", Family::kUnsigned, 16, 16, 65535},
    {"i32", Family::kSigned, 32, 31, 2147483647},
    {"u32", Family::kUnsigned, 32, 32, 4294967295},
    {"i64", Family::kSigned, 64, 63, 0x1p63},
    {"u64", Family::kUnsigned, 64, 64, 0x1p64},
    {"f4e2m1", Family::kFloat, 4, 2, 6},
    {"f8e4m3", Family::kFloat, 8, 4, 448},
    {"f8e4m3uz", Family::kFloat, 8, 4, 240},
    {"f8e5m2", Family::kFloat, 8, 3, 57344},
    {"f8e5m2uz", Family::kFloat, 8, 3, 57344},
    {"bf16", Family::kFloat, 16, 8, 0x1.fep127},
    {"f16", Family::kFloat, 16, 11, 65504},
    {"f32", Family::kFloat, 32, 24, FLT_MAX},
    {"f64", Family::kFloat, 64, 53, DBL_MAX},
    {"string", Family::kString, 64, 0, 0},
});

const Traits& traits(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string to_string(DType dtype) { return std::string(traits(dtype).name); }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int bit_width(DType dtype) { return traits(dtype).bits; }
int64_t byte_size(DType dtype) { return (traits(dtype).bits + 7) / 8; }
bool is_float(DType dtype) { return traits(dtype).family == Family::kFloat; }
bool is_unsigned(DType dtype) { return traits(dtype).family == Family::kUnsigned; }
bool is_integer(DType dtype) {
  return traits(dtype).family == Family::kSigned || is_unsigned(dtype);
}

double highest_value(DType dtype) { return traits(dtype).highest; }

double lowest_value(DType dtype) {
  if (is_float(dtype)) return -highest_value(dtype);
  return traits(dtype).family == Family::kSigned ? -highest_value(dtype) - 1 : 0;
}

bool holds_all_of(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (wide == DType::kString || narrow == DType::kString) return false;
  // The small floats differ in more than range and precision: infinities, signed zero, subnormals.
  if (is_float(narrow) && (!is_float(wide) || bit_width(wide) <= bit_width(narrow))) return false;
  return traits(wide).digits >= traits(narrow).digits &&
         lowest_value(wide) <= lowest_value(narrow) && highest_value(wide) >= highest_value(narrow);
}

}  // namespace pippin
