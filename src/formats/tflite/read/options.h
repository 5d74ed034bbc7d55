// The options of builtin operators. One table describes them both as a file holds them and as the
// C structs in which the interpreter hands them to a delegate.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/convert.h"
#include "base/format.h"

namespace pippin::tflite {

struct OptionField {
  enum class Kind : uint8_t {
    kGap,          ///< A number that is no longer used. A struct has nothing for it.
    kBool,         ///< A byte in both.
    kEnum,         ///< A byte in a file, an int in a struct.
    kEnumFromOne,  ///< The same, but the struct counts from 1.
    kInt,
    kFloat,
    kInts,    ///< In a struct, eight ints and then their count.
    kFloats,  ///< In a struct, a count and then a pointer.
    kText,
    kLong,  ///< This and the next are only in the second union.
    kLongs,
  };
  std::string_view name;
  Kind kind;
  int fallback = 0;
};

struct OptionsLayout {
  std::string_view table;
  /// Its number in the union of options. Those of the second union follow `kSecondUnion`.
  int tag;
  std::vector<std::string_view> operators;
  /// A field's position here is its number in a file.
  std::vector<OptionField> fields;
  /// The fields' positions in the order of the struct, where that differs.
  Ints struct_order = {};

  static constexpr int kSecondUnion = 256;
  /// The structs of these options are not described, so a delegate cannot read them.
  bool is_in_second_union() const { return tag > kSecondUnion; }
};

/// Null for an operator with no options that matter.
const OptionsLayout* options_layout(std::string_view operator_name);

class Options {
 public:
  using Entry = std::variant<int64_t, double, Ints, std::vector<float>, std::string>;

  Options() = default;
  /// Every field at its default.
  explicit Options(const OptionsLayout& layout);
  static Options from_struct(const OptionsLayout& layout, const void* data);

  void set(std::string_view name, Entry entry) { entries_[name] = std::move(entry); }
  int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const { return get<double>(name); }
  const Ints& ints(std::string_view name) const { return get<Ints>(name); }
  const std::vector<float>& reals(std::string_view name) const {
    return get<std::vector<float>>(name);
  }
  const std::string& text(std::string_view name) const { return get<std::string>(name); }

 private:
  template <class T>
  const T& get(std::string_view name) const {
    return std::get<T>(entries_.at(name));
  }

  std::map<std::string_view, Entry> entries_;  ///< The keys belong to the layouts.
};

}  // namespace pippin::tflite
