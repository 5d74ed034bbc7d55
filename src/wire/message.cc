#include "wire/message.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "base/pages.h"

namespace pippin::wire {
namespace {

constexpr size_t kUsualFields = 4;
/// Reading one field's tag can map megabytes around it, so they are given back after such a field.
constexpr size_t kLargePayload = 1 << 20;

template <class Read>
void reading(const Read& read) {
  try {
    read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the file is cut short or damaged: a field runs past the end of its message");
  } catch (const protozero::exception& error) {
    fail("the file is damaged: {}", error.what());
  }
}

void require_wire_type(bool matches, int number) {
  require(matches, "the file is damaged: field {} has the wrong wire type", number);
}

}  // namespace

Message::Message(Bytes bytes) : raw_(bytes) {
  if (!bytes.empty()) fields_.reserve(kUsualFields);
  reading([&] {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    protozero::pbf_reader reader(as_text(bytes).data(), bytes.size());
    while (reader.next()) {
      const int number = static_cast<int>(reader.tag());
      switch (reader.wire_type()) {
        case protozero::pbf_wire_type::varint:
          fields_.push_back({number, WireType::kVarint, reader.get_uint64(), {}});
          break;
        case protozero::pbf_wire_type::fixed32:
          fields_.push_back({number, WireType::kFixed32, reader.get_fixed32(), {}});
          break;
        case protozero::pbf_wire_type::fixed64:
          fields_.push_back({number, WireType::kFixed64, reader.get_fixed64(), {}});
          break;
        default:
          const protozero::data_view view = reader.get_view();
          const Bytes payload = as_bytes(std::string_view(view.data(), view.size()));
          fields_.push_back({number, WireType::kDelimited, 0, payload});
          if (payload.size() >= kLargePayload) release_if_mapped(payload);
      }
    }
  });
}

bool Message::has(int field) const {
  for (const Field& present : fields_) {
    if (present.number == field) return true;
  }
  return false;
}

std::vector<int> Message::field_numbers() const {
  std::vector<int> numbers;
  numbers.reserve(fields_.size());
  for (const Field& field : fields_) numbers.push_back(field.number);
  return numbers;
}

const Message::Field* Message::last(int number, WireType type) const {
  for (auto field = fields_.rbegin(); field != fields_.rend(); ++field) {
    if (field->number != number) continue;
    require_wire_type(field->type == type, number);
    return &*field;
  }
  return nullptr;
}

int64_t Message::integer(int field, int64_t fallback) const {
  const Field* found = last(field, WireType::kVarint);
  return found != nullptr ? static_cast<int64_t>(found->scalar) : fallback;
}

float Message::float32(int field, float fallback) const {
  const Field* found = last(field, WireType::kFixed32);
  return found != nullptr ? std::bit_cast<float>(static_cast<uint32_t>(found->scalar)) : fallback;
}

double Message::float64(int field, double fallback) const {
  const Field* found = last(field, WireType::kFixed64);
  return found != nullptr ? std::bit_cast<double>(found->scalar) : fallback;
}

Bytes Message::bytes(int field) const {
  const Field* found = last(field, WireType::kDelimited);
  return found != nullptr ? found->payload : Bytes();
}

Ints Message::integers(int field) const {
  Ints values;
  for (const Field& part : fields_) {
    if (part.number != field) continue;
    if (part.type == WireType::kVarint) {
      values.push_back(static_cast<int64_t>(part.scalar));
      continue;
    }
    require_wire_type(part.type == WireType::kDelimited, field);
    const char* next = as_text(part.payload).data();
    const char* end = next + part.payload.size();
    reading([&] {
      while (next != end) {
        values.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
      }
    });
  }
  return values;
}

template <class Real, class Bits>
std::vector<Real> Message::reals(int number, WireType type) const {
  std::vector<Real> values;
  for (const Field& part : fields_) {
    if (part.number != number) continue;
    if (part.type == type) {
      values.push_back(std::bit_cast<Real>(static_cast<Bits>(part.scalar)));
      continue;
    }
    const size_t size = part.payload.size();
    require_wire_type(part.type == WireType::kDelimited && size % sizeof(Real) == 0, number);
    const size_t before = values.size();
    values.resize(before + size / sizeof(Real));
    if (size > 0) std::memcpy(values.data() + before, part.payload.data(), size);
  }
  return values;
}

std::vector<float> Message::floats(int field) const {
  return reals<float, uint32_t>(field, WireType::kFixed32);
}

std::vector<double> Message::doubles(int field) const {
  return reals<double, uint64_t>(field, WireType::kFixed64);
}

Bytes Message::packed(int field) const {
  const Field* only = nullptr;
  for (const Field& part : fields_) {
    if (part.number != field) continue;
    if (only != nullptr) return {};
    only = &part;
  }
  return only != nullptr ? only->payload : Bytes();
}

std::vector<Bytes> Message::payloads(int field) const {
  std::vector<Bytes> parts;
  for (const Field& part : fields_) {
    if (part.number != field) continue;
    require_wire_type(part.type == WireType::kDelimited, field);
    parts.push_back(part.payload);
  }
  return parts;
}

std::vector<std::string> Message::strings(int field) const {
  std::vector<std::string> values;
  for (const Bytes part : payloads(field)) values.emplace_back(as_text(part));
  return values;
}

std::vector<Message> Message::messages(int field) const {
  std::vector<Message> values;
  for (const Bytes part : payloads(field)) values.emplace_back(part);
  return values;
}

std::vector<std::pair<std::string, Message>> Message::message_map(int field) const {
  std::vector<std::pair<std::string, Message>> entries;
  for (const Message& entry : messages(field)) {
    entries.emplace_back(entry.string(kMapKey), entry.message(kMapValue));
  }
  return entries;
}

std::vector<std::pair<std::string, std::string>> Message::string_map(int field) const {
  std::vector<std::pair<std::string, std::string>> entries;
  for (const Message& entry : messages(field)) {
    entries.emplace_back(entry.string(kMapKey), entry.string(kMapValue));
  }
  return entries;
}

}  // namespace pippin::wire
