#include "wire/writer.h"

#include <protozero/pbf_writer.hpp>

#include "base/output.h"
#include "wire/message.h"
#include "wire/utf8.h"

namespace pippin::wire {
namespace {

constexpr int64_t kLargestCopy = 4096;
constexpr int64_t kLongestText = 1 << 16;

}  // namespace

Writer& Writer::integer(int field, int64_t value) {
  protozero::pbf_writer(text_).add_int64(field, value);
  return *this;
}

Writer& Writer::float32(int field, float value) {
  protozero::pbf_writer(text_).add_float(field, value);
  return *this;
}

Writer& Writer::float64(int field, double value) {
  protozero::pbf_writer(text_).add_double(field, value);
  return *this;
}

void Writer::begin_delimited(int field, int64_t length) {
  const auto type = static_cast<uint64_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&text_, static_cast<uint64_t>(field) << 3 | type);
  protozero::add_varint_to_buffer(&text_, length);
}

Writer& Writer::string(int field, std::string_view value) { return bytes(field, as_utf8(value)); }

Writer& Writer::bytes(int field, std::string_view value) {
  begin_delimited(field, std::ssize(value));
  text_ += value;
  return *this;
}

Writer& Writer::message(int field, const Writer& nested) {
  begin_delimited(field, nested.size());
  return fields(nested);
}

void Writer::close_text() {
  if (text_.empty()) return;
  parts_.emplace_back(Tensor::from_bytes(DType::kUInt8, {std::ssize(text_)}, as_bytes(text_)));
  parts_size_ += std::ssize(text_);
  text_.clear();
}

void Writer::add_part(const Constant& part) {
  close_text();
  parts_.push_back(part);
  parts_size_ += part.byte_count();
}

Writer& Writer::fields(const Writer& other) {
  for (const Constant& part : other.parts_) add_part(part);
  text_ += other.text_;
  if (std::ssize(text_) > kLongestText) close_text();
  return *this;
}

Writer& Writer::integers(int field, const Ints& values) {
  protozero::pbf_writer(text_).add_packed_int64(field, values.begin(), values.end());
  return *this;
}

Writer& Writer::elements(int field, const Constant& value) {
  if (value.byte_count() <= kLargestCopy) return bytes(field, as_text(value.load().bytes()));
  begin_delimited(field, value.byte_count());
  add_part(value);
  return *this;
}

Writer& Writer::entry(int field, std::string_view key, const Writer& value) {
  return message(field, Writer().string(kMapKey, key).message(kMapValue, value));
}

Writer& Writer::entry(int field, std::string_view key, std::string_view value) {
  return message(field, Writer().string(kMapKey, key).string(kMapValue, value));
}

void Writer::stream(const std::function<void(Bytes)>& sink) const {
  for (const Constant& part : parts_) part.stream(sink);
  sink(as_bytes(text_));
}

std::string Writer::to_string() const {
  std::string whole;
  stream([&](Bytes piece) { whole += as_text(piece); });
  return whole;
}

void Writer::save(const std::string& path) const {
  OutputFile file(path);
  stream([&](Bytes piece) { file.append(piece); });
  file.close();
}

}  // namespace pippin::wire
