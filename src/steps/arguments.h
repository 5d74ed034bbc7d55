#pragma once

#include <map>

#include "base/lists.h"
#include "steps/pipeline.h"
#include "steps/vision.h"

namespace pippin::steps {

/// A step's arguments, by the names of its parameters. Reading one that is missing, and has no
/// fallback, fails.
class Arguments {
 public:
  /// Fails on an argument that is not one of `parameters`.
  Arguments(const std::vector<Argument>& given, const std::vector<std::string_view>& parameters);

  bool has(std::string_view name) const { return values_.contains(name); }
  bool flag(std::string_view name, bool fallback) const;
  double number(std::string_view name, double fallback) const;
  const std::vector<double>& numbers(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// At least 1.
  int64_t count(std::string_view name, std::optional<int64_t> fallback = {}) const;
  Ints integers(std::string_view name) const;
  /// One number for a square, or the height and the width.
  Size size(std::string_view name) const;
  /// As the text form names it, or as NumPy does.
  DType dtype(std::string_view name) const;

  /// An enumerator, by its name in snake case.
  template <class Enum>
  Enum choice(std::string_view name, std::optional<Enum> fallback = {}) const {
    return fallback && !has(name) ? *fallback
                                  : static_cast<Enum>(position(name, enum_names<Enum>()));
  }

 private:
  template <class T>
  const T& get(std::string_view name, std::string_view expected) const;
  size_t position(std::string_view name, const std::vector<std::string>& words) const;

  std::map<std::string_view, const Argument*> values_;
};

DType dtype_named(const std::string& name);

}  // namespace pippin::steps
