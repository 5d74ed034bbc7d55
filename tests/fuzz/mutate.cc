#include "mutate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

namespace pippin::fuzz {
namespace {

using WireType = protozero::pbf_wire_type;

template <class List>
auto any_of(const List& choices, Random& random) {
  return choices[random() % choices.size()];
}

int64_t awkward_integer(Random& random) {
  constexpr auto kLarge = std::to_array<int64_t>({255, 4097, 1 << 16, 1 << 24, 1 << 30, INT32_MAX,
                                                  int64_t{1} << 32, int64_t{1} << 62, INT64_MAX});
  const int64_t value = random() % 3 == 0 ? any_of(kLarge, random) : int64_t(random() % 12);
  return random() % 4 == 0 ? -value - 1 : value;
}

uint32_t awkward_float(Random& random) {
  constexpr std::array kValues{0.F, -1.F, 0.5F, 1e-30F, 1e9F, -1e30F, INFINITY, NAN};
  return std::bit_cast<uint32_t>(any_of(kValues, random));
}

struct Field {
  uint32_t number;
  WireType type;
  uint64_t scalar = 0;
  std::string payload = {};
};

/// Empty if the bytes are no message.
std::vector<Field> parse(std::string_view message) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      switch (field.type) {
        case WireType::varint: field.scalar = reader.get_uint64(); break;
        case WireType::fixed32: field.scalar = reader.get_fixed32(); break;
        case WireType::fixed64: field.scalar = reader.get_fixed64(); break;
        default: field.payload = reader.get_bytes();
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string encode(const std::vector<Field>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    switch (field.type) {
      case WireType::varint: writer.add_uint64(field.number, field.scalar); break;
      case WireType::fixed32: writer.add_fixed32(field.number, field.scalar); break;
      case WireType::fixed64: writer.add_fixed64(field.number, field.scalar); break;
      default: writer.add_bytes(field.number, field.payload);
    }
  }
  return message;
}

/// Takes the bytes as a packed list of small integers.
std::string with_other_varint(std::string list, Random& random) {
  std::string varint;
  protozero::add_varint_to_buffer(&varint, awkward_integer(random));
  return list.replace(random() % (list.size() + 1), random() % 4 == 0 ? 0 : 1, varint);
}

/// Large fields hold more to change, and names little.
size_t choose_field(const std::vector<Field>& fields, Random& random) {
  std::vector<double> weights;
  for (const Field& field : fields) {
    const bool is_name = !field.payload.empty() &&
                         std::ranges::all_of(field.payload, [](char c) { return c >= ' '; });
    weights.push_back(is_name ? 1 : 4 + std::min<size_t>(field.payload.size(), 200));
  }
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
}

}  // namespace

std::string with_other_field(std::string_view message, Random& random) {
  std::vector<Field> fields = parse(message);
  if (fields.empty()) {
    const bool holds_words = message.size() % 4 == 0 && random() % 2 == 0;
    return holds_words ? with_other_word(message, random)
                       : with_other_varint(std::string(message), random);
  }
  const auto field = fields.begin() + choose_field(fields, random);
  switch (random() % 40) {
    case 0: fields.erase(field); break;
    case 1: fields.push_back(Field(*field)); break;
    case 2: field->number = 1 + (field->number + random() % 10) % 2000; break;
    case 3: field->payload = any_of(fields, random).payload; break;
    default:
      field->scalar =
          field->type == WireType::fixed32 ? awkward_float(random) : awkward_integer(random);
      if (field->type == WireType::length_delimited)
        field->payload = with_other_field(field->payload, random);
  }
  return encode(fields);
}

std::string with_other_word(std::string_view bytes, Random& random) {
  const size_t width = random() % 4 == 0 ? 8 : 4;
  std::string changed(bytes);
  if (bytes.size() < width) return changed;
  const int64_t word = random() % 8 == 0 ? awkward_float(random) : awkward_integer(random);
  std::memcpy(&changed[random() % (bytes.size() / width) * width], &word, width);
  return changed;
}

std::string with_other_varint(std::string_view bytes, Random& random) {
  std::string changed(bytes);
  if (changed.empty()) return changed;
  char& byte = changed[random() % changed.size()];
  const auto step = static_cast<int>(random() % 9) - 4;
  byte = static_cast<char>(random() % 2 == 0 ? byte + 2 * step : 2 * (step + 4) + 1);
  return changed;
}

std::string with_other_number(std::string_view text, Random& random) {
  constexpr std::string_view kDigits = "0123456789";
  std::string changed(text);
  const size_t digit = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (digit == std::string::npos) return changed;
  const size_t first = text.find_last_not_of(kDigits, digit) + 1;
  const size_t end = std::min(text.find_first_not_of(kDigits, digit), text.size());
  return changed.replace(first, end - first, std::to_string(awkward_integer(random)));
}

}  // namespace pippin::fuzz
