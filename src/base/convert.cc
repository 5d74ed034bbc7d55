#include "base/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/checked.h"
#include "base/half.h"

namespace pippin {
namespace {

/// A float format of at most 16 bits.
struct SmallFloat {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  uint32_t highest;   ///< The code of the largest finite value.
  uint32_t overflow;  ///< The code for anything larger.
  uint32_t nan;
  bool has_infinity;

  uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  bool has_negative_zero() const { return nan != sign_bit() || exponent_bits == 2; }

  double decode(uint32_t code) const {
    const uint32_t magnitude = code & (sign_bit() - 1);
    const double sign = (code & sign_bit()) != 0 ? -1 : 1;
    if (code == nan && !has_negative_zero()) return NAN;
    if (magnitude > highest) return has_infinity && magnitude == overflow ? sign * INFINITY : NAN;
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const uint32_t hidden = 1U << mantissa_bits;
    const uint32_t digits = (magnitude & (hidden - 1)) | (exponent > 0 ? hidden : 0);
    return sign * std::ldexp(digits, std::max(exponent, 1) - bias - mantissa_bits);
  }

  uint32_t encode(double value) const {
    if (std::isnan(value)) return nan;
    const uint32_t sign = std::signbit(value) ? sign_bit() : 0;
    if (std::isinf(value)) return sign | overflow;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const double digits = std::nearbyint(std::ldexp(std::abs(value), mantissa_bits - exponent));
    // The hidden bit of `digits` carries into the exponent field.
    const auto magnitude = static_cast<uint32_t>((exponent + bias - 1) << mantissa_bits) +
                           static_cast<uint32_t>(digits);
    if (magnitude == 0 && !has_negative_zero()) return 0;
    return sign | (magnitude > highest ? overflow : magnitude);
  }
};

SmallFloat small_float(DType dtype) {
  switch (dtype) {
    case DType::kFloat4E2M1: return {2, 1, 1, 0x7, 0x7, 0x8, false};
    case DType::kFloat8E4M3: return {4, 3, 7, 0x7E, 0x7F, 0x7F, false};
    case DType::kFloat8E4M3Uz: return {4, 3, 8, 0x7F, 0x80, 0x80, false};
    case DType::kFloat8E5M2: return {5, 2, 15, 0x7B, 0x7C, 0x7E, true};
    case DType::kFloat8E5M2Uz: return {5, 2, 16, 0x7F, 0x80, 0x80, false};
    case DType::kBFloat16: return {8, 7, 127, 0x7F7F, 0x7F80, 0x7FC0, true};
    default: return {5, 10, 15, 0x7BFF, 0x7C00, 0x7E00, true};
  }
}

template <class Stored, class Wide, class Decode>
void load(const std::byte* source, std::span<Wide> out, Decode decode) {
  for (size_t i = 0; i < out.size(); ++i) {
    Stored element;
    std::memcpy(&element, source + i * sizeof(Stored), sizeof(Stored));
    out[i] = static_cast<Wide>(decode(element));  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <class Stored, class Wide, class Encode>
void store(std::span<Wide> in, std::byte* target, Encode encode) {
  for (size_t i = 0; i < in.size(); ++i) {
    const auto element = static_cast<Stored>(encode(in[i]));
    std::memcpy(target + i * sizeof(Stored), &element, sizeof(Stored));
  }
}

constexpr auto kAsIs = [](auto value) { return value; };

template <class Wide>
void load_integers(const std::byte* source, DType from, std::span<Wide> out) {
  switch (from) {
    case DType::kInt2:
    case DType::kInt4:
    case DType::kInt8: return load<int8_t>(source, out, kAsIs);
    case DType::kInt16: return load<int16_t>(source, out, kAsIs);
    case DType::kUInt16: return load<uint16_t>(source, out, kAsIs);
    case DType::kInt32: return load<int32_t>(source, out, kAsIs);
    case DType::kUInt32: return load<uint32_t>(source, out, kAsIs);
    case DType::kInt64: return load<int64_t>(source, out, kAsIs);
    case DType::kUInt64: return load<uint64_t>(source, out, kAsIs);
    case DType::kBool: return load<uint8_t>(source, out, [](uint8_t byte) { return byte != 0; });
    default: return load<uint8_t>(source, out, kAsIs);
  }
}

void store_integers(std::span<int64_t> in, std::byte* target, DType to) {
  if (to == DType::kBool) return store<uint8_t>(in, target, [](int64_t n) { return n != 0; });
  const int spare = 64 - bit_width(to);
  switch (bit_width(to)) {
    case 64: return store<int64_t>(in, target, kAsIs);
    case 32: return store<uint32_t>(in, target, kAsIs);
    case 16: return store<uint16_t>(in, target, kAsIs);
    case 8: return store<uint8_t>(in, target, kAsIs);
    default:
      if (is_unsigned(to)) {
        return store<uint8_t>(in, target, [=](uint64_t n) { return n << spare >> spare; });
      }
      return store<int8_t>(in, target, [=](int64_t n) { return n << spare >> spare; });
  }
}

constexpr int64_t kPiece = 512;

/// `out` is at most a piece.
void load_reals(const std::byte* source, DType from, std::span<double> out) {
  if (!is_float(from)) return load_integers(source, from, out);
  if (from == DType::kFloat64) return load<double>(source, out, kAsIs);
  if (from == DType::kFloat32) return load<float>(source, out, kAsIs);
  if (from == DType::kFloat16) {
    std::array<std::byte, kPiece * sizeof(float)> singles;
    const size_t done = widen_from_half(source, singles.data(), out.size());
    load<float>(singles.data(), out.first(done), kAsIs);
    source += done * sizeof(uint16_t);
    out = out.subspan(done);
  }
  const auto decode = [format = small_float(from)](uint32_t code) { return format.decode(code); };
  if (byte_size(from) == 2) return load<uint16_t>(source, out, decode);
  load<uint8_t>(source, out, decode);
}

void store_floats(std::span<double> in, std::byte* target, DType to) {
  if (to == DType::kFloat64) return store<double>(in, target, kAsIs);
  if (to == DType::kFloat32) return store<float>(in, target, kAsIs);
  const auto encode = [format = small_float(to)](double value) { return format.encode(value); };
  if (byte_size(to) == 2) return store<uint16_t>(in, target, encode);
  store<uint8_t>(in, target, encode);
}

int64_t truncate(double value, DType to) {
  if (to == DType::kBool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (to == DType::kUInt64 && value >= 0x1p63) {
    return value >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  if (value >= 0x1p63) return kMaxInt;
  return value <= -0x1p63 ? kMinInt : static_cast<int64_t>(value);
}

/// Every pair of types meets in double or int64.
void convert_piece(const std::byte* source, DType from, std::byte* target, DType to, size_t count) {
  std::array<double, kPiece> real_storage;
  std::array<int64_t, kPiece> integer_storage;
  const std::span reals(real_storage.data(), count);
  const std::span integers(integer_storage.data(), count);
  if (is_float(from) || is_float(to)) {
    load_reals(source, from, reals);
    if (is_float(to)) return store_floats(reals, target, to);
    for (size_t i = 0; i < count; ++i) integers[i] = truncate(reals[i], to);
  } else {
    load_integers(source, from, integers);
  }
  store_integers(integers, target, to);
}

}  // namespace

void convert_elements(const std::byte* source, DType from, std::byte* target, DType to,
                      int64_t count) {
  if (count == 0) return;
  const bool are_bytes = is_integer(from) && is_integer(to) && byte_size(to) == 1;
  if (from == to || (are_bytes && holds_all_of(to, from))) {
    std::memcpy(target, source, count * byte_size(to));
    return;
  }
  require(from != DType::kString && to != DType::kString, "expects {}, got {}", to, from);
  int64_t done = 0;
  if (from == DType::kFloat32 && to == DType::kFloat16) {
    done = static_cast<int64_t>(narrow_to_half(source, target, count));
  } else if (from == DType::kFloat16 && to == DType::kFloat32) {
    done = static_cast<int64_t>(widen_from_half(source, target, count));
  }
  for (; done < count; done += kPiece) {
    convert_piece(source + done * byte_size(from), from, target + done * byte_size(to), to,
                  std::min(kPiece, count - done));
  }
}

void unpack_bits(Bytes packed, int bits, bool sign_extend, std::span<std::byte> elements) {
  require(packed.size() * 8 >= elements.size() * bits, "{} bytes cannot hold {} values of {} bits",
          packed.size(), elements.size(), bits);
  const unsigned mask = (1U << bits) - 1;
  const unsigned sign = sign_extend ? 1U << (bits - 1) : 0;
  const size_t pairs = bits == 4 ? elements.size() / 2 : 0;  // Common, and this loop vectorises.
  for (size_t i = 0; i < pairs; ++i) {
    const auto both = std::to_integer<unsigned>(packed[i]);
    elements[2 * i] = static_cast<std::byte>(((both & 15) ^ sign) - sign);
    elements[2 * i + 1] = static_cast<std::byte>(((both >> 4) ^ sign) - sign);
  }
  for (size_t i = 2 * pairs; i < elements.size(); ++i) {
    const size_t byte = i * bits / 8;
    const size_t shift = i * bits % 8;
    auto window = std::to_integer<unsigned>(packed[byte]);
    if (shift + bits > 8) window |= std::to_integer<unsigned>(packed[byte + 1]) << 8;
    elements[i] = static_cast<std::byte>((((window >> shift) & mask) ^ sign) - sign);
  }
}

void pack_bits(Bytes elements, int bits, std::span<std::byte> packed) {
  const unsigned mask = (1U << bits) - 1;
  for (size_t i = 0; i < elements.size(); ++i) {
    const size_t byte = i * bits / 8;
    const size_t shift = i * bits % 8;
    const unsigned window = (std::to_integer<unsigned>(elements[i]) & mask) << shift;
    packed[byte] |= static_cast<std::byte>(window);
    if (shift + bits > 8) packed[byte + 1] |= static_cast<std::byte>(window >> 8);
  }
}

}  // namespace pippin
