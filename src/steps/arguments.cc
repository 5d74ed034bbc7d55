#include "steps/arguments.h"

#include <cmath>

namespace pippin::steps {

Arguments::Arguments(const std::vector<Argument>& given,
                     const std::vector<std::string_view>& parameters) {
  const std::string known = parameters.empty() ? "it takes none" : "it takes " + join(parameters);
  for (size_t i = 0; i < given.size(); ++i) {
    const Argument& argument = given[i];
    const bool by_position = argument.name.empty();
    require(!by_position || i < parameters.size(), "it has too many arguments; {}", known);
    require(by_position || contains(parameters, argument.name), "it has no argument '{}'; {}",
            argument.name, known);
    const std::string_view name = by_position ? parameters[i] : argument.name;
    require(values_.emplace(name, &argument).second, "'{}' is given twice", name);
  }
}

template <class T>
const T& Arguments::get(std::string_view name, std::string_view expected) const {
  require(has(name), "'{}' is missing; it is {}", name, expected);
  const T* value = std::get_if<T>(&values_.at(name)->value);
  require(value != nullptr, "'{}' must be {}", name, expected);
  return *value;
}

bool Arguments::flag(std::string_view name, bool fallback) const {
  return has(name) ? get<bool>(name, "true or false") : fallback;
}

double Arguments::number(std::string_view name, double fallback) const {
  if (!has(name)) return fallback;
  const auto& list = get<std::vector<double>>(name, "a number");
  require(list.size() == 1, "'{}' must be one number", name);
  return list[0];
}

const std::vector<double>& Arguments::numbers(std::string_view name) const {
  const auto& list = get<std::vector<double>>(name, "a number or a list of numbers");
  require(!list.empty(), "'{}' is an empty list", name);
  return list;
}

Ints Arguments::integers(std::string_view name) const {
  Ints whole;
  for (const double number : numbers(name)) {
    require(number == std::floor(number), "'{}' must be whole, not {}", name, number);
    require(std::abs(number) <= INT32_MAX, "'{}' is too large", name);
    whole.push_back(static_cast<int64_t>(number));
  }
  return whole;
}

int64_t Arguments::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (fallback && !has(name)) return *fallback;
  require(get<std::vector<double>>(name, "a whole number").size() == 1, "'{}' must be one number",
          name);
  return integers(name)[0];
}

int64_t Arguments::count(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t number = integer(name, fallback);
  require(number > 0, "'{}' must be at least 1, not {}", name, number);
  return number;
}

Size Arguments::size(std::string_view name) const {
  constexpr int64_t kLongestSide = 1 << 16;
  const Ints sides = integers(name);
  require(sides.size() <= 2 && sorted(sides).front() > 0 && sorted(sides).back() <= kLongestSide,
          "'{}' must be a side or [height,width], from 1 to {}, not {}", name, kLongestSide, sides);
  return {sides.front(), sides.back()};
}

DType Arguments::dtype(std::string_view name) const {
  return dtype_named(get<std::string>(name, "a type such as f32"));
}

size_t Arguments::position(std::string_view name, const std::vector<std::string>& words) const {
  const std::string expected = "one of " + join(words);
  const std::string& word = get<std::string>(name, expected);
  require(contains(words, word), "'{}' must be {}, not '{}'", name, expected, word);
  return std::find(words.begin(), words.end(), word) - words.begin();
}

DType dtype_named(const std::string& name) {
  std::optional<DType> dtype = parse_dtype(name);
  for (const std::string_view family : {"float", "int", "uint"}) {
    if (name.starts_with(family)) dtype = parse_dtype(name[0] + name.substr(family.size()));
  }
  require(dtype, "'{}' is not a type such as f32, f16, i32, i64, u8 or bool", name);
  return *dtype;
}

}  // namespace pippin::steps
