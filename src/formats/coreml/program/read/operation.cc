#include "formats/coreml/program/read/operation.h"

#include "base/choice.h"
#include "ops/checks.h"
#include "ops/elementwise.h"

namespace pippin::coreml {

Values Operation::inputs(std::string_view name) const {
  const auto found = arguments.find(name);
  require(found != arguments.end() && !found->second.values.empty(), "the argument '{}' is missing",
          name);
  ignore(name);
  return found->second.values;
}

Value Operation::input(std::string_view name) const {
  const Values values = inputs(name);
  require(values.size() == 1, "expects one value for '{}', got {}", name, values.size());
  return values.front();
}

Value Operation::wide(std::string_view name) const {
  const Value value = input(name);
  if (value.dtype() != DType::kFloat16) return value;
  if (name == "x" || !has("x")) log.widened = true;  // Results have the type of x.
  return cast(value, DType::kFloat32);
}

Value Operation::sizes(std::string_view name) const {
  require_integer(input(name), name);
  return cast(input(name), DType::kInt64);
}

Ints Operation::ints(std::string_view name) const {
  const Value value = input(name);
  require(is_integer(value.dtype()) || value.dtype() == DType::kBool || value.size() == 0,
          "expects integers for '{}', got {}", name, value.type());
  return value.ints(name);
}

int64_t Operation::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const Ints values = ints(name);
  require(values.size() == 1, "expects one integer for '{}', got {}", name, values);
  return values.front();
}

double Operation::number(std::string_view name, std::optional<double> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const Tensor value = input(name).tensor(name);
  require(value.size() == 1 && is_number(value.dtype()), "expects one number for '{}'", name);
  return value.item();
}

std::string Operation::text(std::string_view name, const char* fallback) const {
  if (fallback != nullptr && !has(name)) return fallback;
  const Tensor value = input(name).tensor(name);
  require(value.size() == 1 && value.dtype() == DType::kString, "expects a string for '{}'", name);
  return value.to_strings().front();
}

DType Operation::dtype(std::string_view name, const char* fallback) const {
  using enum DType;
  return choose<DType>(name, text(name, fallback),
                       {{"fp16", kFloat16},
                        {"fp32", kFloat32},
                        {"bool", kBool},
                        {"int8", kInt8},
                        {"uint8", kUInt8},
                        {"int16", kInt16},
                        {"uint16", kUInt16},
                        {"int32", kInt32}});
}

}  // namespace pippin::coreml
