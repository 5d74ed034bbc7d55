#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"

namespace pippin::wire {

/// The fields of one entry of a map.
inline constexpr int kMapKey = 1;
inline constexpr int kMapValue = 2;

/// A view of one protobuf message. It copies no payload, and reads nested messages only on demand.
///
/// An absent field reads as zero or empty, the last of a repeated scalar wins, and lists may be
/// packed or not. Damaged bytes, or a field of the wrong wire type, fail as bad input.
class Message {
 public:
  Message() = default;
  explicit Message(Bytes bytes);

  Bytes raw() const { return raw_; }
  bool has(int field) const;
  /// The numbers of the fields present, in order of appearance and with repeats.
  std::vector<int> field_numbers() const;

  int64_t integer(int field, int64_t fallback = 0) const;
  bool boolean(int field) const { return integer(field) != 0; }
  float float32(int field, float fallback = 0) const;
  double float64(int field, double fallback = 0) const;
  Bytes bytes(int field) const;
  std::string string(int field) const { return std::string(as_text(bytes(field))); }
  Message message(int field) const { return Message(bytes(field)); }

  Ints integers(int field) const;
  std::vector<float> floats(int field) const;
  std::vector<double> doubles(int field) const;
  std::vector<std::string> strings(int field) const;
  std::vector<Message> messages(int field) const;
  /// The bytes of a list of floats that was packed in one piece; otherwise empty.
  Bytes packed(int field) const;
  /// The payload of each occurrence of a string, bytes or message field.
  std::vector<Bytes> payloads(int field) const;
  /// The entries of a map from strings to messages, and of one from strings to strings.
  std::vector<std::pair<std::string, Message>> message_map(int field) const;
  std::vector<std::pair<std::string, std::string>> string_map(int field) const;

 private:
  enum class WireType { kVarint, kFixed32, kFixed64, kDelimited };
  struct Field {
    int number;
    WireType type;
    uint64_t scalar;
    Bytes payload;
  };

  const Field* last(int number, WireType type) const;
  template <class Real, class Bits>
  std::vector<Real> reals(int number, WireType type) const;

  Bytes raw_;
  std::vector<Field> fields_;
};

}  // namespace pippin::wire
