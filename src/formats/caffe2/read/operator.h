// A Caffe2 operator as its importer sees it.
#pragma once

#include <map>
#include <set>

#include "formats/caffe2/schema.h"
#include "ops/checks.h"
#include "wire/message.h"

namespace pippin::caffe2 {

/// Remembers which arguments were asked for: one that was not could change the meaning, so it is
/// refused.
class Operator {
 public:
  /// `definition` lies in `file`.
  Operator(Builder& b, FileRef file, const wire::Message& definition, Values inputs);

  Builder& builder() const { return b_; }
  const Values& inputs() const { return inputs_; }
  /// Fails if there is no such input.
  Value operator[](size_t index) const;
  /// Null if there is none.
  Value optional(size_t index) const { return index < inputs_.size() ? inputs_[index] : Value(); }
  int64_t output_count() const { return output_count_; }

  /// Without a fallback, an argument is required.
  bool has(std::string_view name) const { return arguments_.contains(name); }
  bool holds_integer(std::string_view name) const {
    return has(name) && arguments_.find(name)->second.has(argument::kI);
  }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  /// Caffe2 takes no integer in place of a float, and neither does this.
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string text(std::string_view name, const std::string& fallback);
  /// Empty if absent.
  Ints ints(std::string_view name);
  DType dtype(std::string_view name, std::optional<DType> fallback = {});
  /// An axis of the first input, no longer negative.
  int64_t axis(int64_t fallback) {
    return resolve_axis(integer("axis", fallback), (*this)[0].rank());
  }
  bool is_channels_last();
  /// The `values` of a fill, which are read when they are needed.
  Constant values(DType dtype, const Shape& shape);
  void ignore(std::initializer_list<std::string_view> names);

  void require_all_read() const;

 private:
  /// Null if it is absent and not required.
  const wire::Message* find(std::string_view name, bool required);

  Builder& b_;
  FileRef file_;
  Values inputs_;
  int64_t output_count_;
  std::map<std::string, wire::Message, std::less<>> arguments_;
  std::set<std::string, std::less<>> read_;
};

DType dtype_from_code(int64_t code);

/// Gives the operator's leading outputs. The rest are by-products that cannot be read.
using Importer = std::function<Values(Operator& op)>;
using Importers = std::map<std::string, Importer, std::less<>>;

/// For an importer with one result.
inline Importer single(Value (*import)(Operator&)) {
  return [import](Operator& op) { return Values{import(op)}; };
}

Importers elementwise_importers();
Importers layer_importers();
Importers shape_importers();

}  // namespace pippin::caffe2
