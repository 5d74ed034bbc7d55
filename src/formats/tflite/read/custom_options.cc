#include "formats/tflite/read/custom_options.h"

namespace pippin::tflite {
namespace {

template <class Vector>
Ints whole_numbers_in(const Vector& vector) {
  Ints numbers;
  for (size_t i = 0; i < vector.size(); ++i) numbers.push_back(vector[i].AsInt64());
  return numbers;
}

}  // namespace

CustomOptions::CustomOptions(const Operation& op) {
  const auto* first = reinterpret_cast<const uint8_t*>(op.custom_options().data());
  bytes_.assign(first, first + op.custom_options().size());
  require(flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size()) &&
              flexbuffers::GetRoot(bytes_).IsMap(),
          "its options are damaged");
}

double CustomOptions::real(const char* name) const {
  require(find(name).IsNumeric(), "the option {} is missing", name);
  return find(name).AsFloat();
}

int64_t CustomOptions::index(const char* name) const {
  require(real(name) >= 0 && real(name) < INT32_MAX, "the option {} is out of range", name);
  return find(name).AsInt32();
}

int64_t CustomOptions::count(const char* name) const {
  require(index(name) >= 1, "the option {} is out of range", name);
  return index(name);
}

Ints CustomOptions::ints(const char* name) const {
  const flexbuffers::Reference list = find(name);
  if (list.IsTypedVector()) return whole_numbers_in(list.AsTypedVector());
  if (list.IsFixedTypedVector()) return whole_numbers_in(list.AsFixedTypedVector());
  require(list.IsVector(), "the option {} is not a list", name);
  return whole_numbers_in(list.AsVector());
}

}  // namespace pippin::tflite
