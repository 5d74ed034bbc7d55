#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/constant.h"

namespace pippin::wire {

/// Builds one protobuf message. Large constants and large nested messages stay where they are until
/// `save` streams them. Each method appends a field, even one that holds zero, and returns the
/// writer.
class Writer {
 public:
  Writer& integer(int field, int64_t value);
  Writer& boolean(int field, bool value) { return integer(field, value ? 1 : 0); }
  Writer& float32(int field, float value);
  Writer& float64(int field, double value);
  /// Bytes that are not UTF-8 are spelled out, as by `as_utf8`.
  Writer& string(int field, std::string_view value);
  Writer& bytes(int field, std::string_view value);
  Writer& message(int field, const Writer& nested);
  /// A packed list. An empty one is left out.
  Writer& integers(int field, const Ints& values);
  /// The elements' bytes, as a `bytes` field or a packed list of floats.
  Writer& elements(int field, const Constant& value);
  /// One entry of a map with string keys.
  Writer& entry(int field, std::string_view key, const Writer& value);
  Writer& entry(int field, std::string_view key, std::string_view value);
  /// Fields that are already encoded.
  Writer& fields(const Writer& other);

  int64_t size() const { return parts_size_ + std::ssize(text_); }
  std::string to_string() const;
  void save(const std::string& path) const;

 private:
  void begin_delimited(int field, int64_t length);
  void close_text();
  void add_part(const Constant& part);
  void stream(const std::function<void(Bytes)>& sink) const;

  /// The message is the parts, which outer messages share, and then the text, which they copy.
  std::vector<Constant> parts_;
  int64_t parts_size_ = 0;
  std::string text_;
};

}  // namespace pippin::wire
