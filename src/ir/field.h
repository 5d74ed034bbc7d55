// Reflection on an op's attributes, from which printing, parsing, == and hashing follow.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/constant.h"
#include "ir/type.h"

namespace pippin {

template <class Owner, class T>
struct Field {
  constexpr Field(std::string_view name, T Owner::*member) : name(name), member(member) {}
  std::string_view name;
  T Owner::*member;
};

namespace detail {

template <auto kValue>
constexpr std::string_view enumerator_name() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const size_t start = signature.find("= ", signature.find("kValue")) + 2;
  const std::string_view name =
      signature.substr(start, signature.find_first_of(";]", start) - start);
  // Compilers print a value past the last enumerator as a cast or a number.
  return name.back() == ')' || name.front() <= '9' ? "" : name.substr(name.rfind(':') + 1);
}

template <class Enum, int kIndex = 0>
void list_enumerators(std::vector<std::string_view>& names) {
  constexpr std::string_view kName = enumerator_name<static_cast<Enum>(kIndex)>();
  if constexpr (!kName.empty()) {
    names.push_back(kName);
    list_enumerators<Enum, kIndex + 1>(names);
  }
}

/// "kLeakyRelu" becomes "leaky_relu".
std::vector<std::string> to_snake_case(const std::vector<std::string_view>& enumerators);

}  // namespace detail

/// The names of an enum that counts up from zero.
template <class Enum>
const std::vector<std::string>& enum_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string_view> enumerators;
    detail::list_enumerators<Enum>(enumerators);
    return detail::to_snake_case(enumerators);
  }();
  return names;
}

template <class Enum>
const std::string& enum_name(Enum value) {
  return enum_names<Enum>().at(static_cast<size_t>(value));
}

struct EnumRef {
  uint8_t* value;
  const std::vector<std::string>* names;
};

/// One attribute of one op. The alternatives are the types that an attribute may have.
struct FieldRef {
  std::string_view name;
  std::variant<bool*, int64_t*, double*, std::string*, DType*, Ints*, std::vector<double>*,
               std::vector<std::string>*, Constant*, Types*, EnumRef>
      target;
};

template <class Owner, class T>
FieldRef bind_field(const Field<Owner, T>& field, Owner& op) {
  T* member = &(op.*field.member);
  if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
    static_assert(std::is_same_v<std::underlying_type_t<T>, uint8_t>);
    return {field.name, EnumRef{reinterpret_cast<uint8_t*>(member), &enum_names<T>()}};
  } else {
    return {field.name, member};
  }
}

}  // namespace pippin
