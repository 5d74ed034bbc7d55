// An ONNX node as its importer sees it.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/choice.h"
#include "base/notice.h"
#include "formats/onnx/schema.h"
#include "ops/checks.h"
#include "wire/message.h"

namespace pippin::onnx {

/// For the intermediate values of an importer that computes in floats.
inline constexpr DType kReal = DType::kFloat32;

using Attributes = std::map<std::string, wire::Message, std::less<>>;

/// What a node needs of the graph around it.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual Builder& builder() = 0;
  /// From an attribute that holds a dense or sparse tensor.
  virtual Constant read_tensor(const wire::Message& attribute) = 0;
  /// Adds the nodes of a GraphProto, with these values as its inputs, and gives its outputs.
  virtual Values read_subgraph(const wire::Message& graph, const Values& arguments) = 0;
  /// Whether nothing but casts to a float type read the named value.
  virtual bool only_cast_to_float(const std::string& name) = 0;
  virtual Notices& notices() = 0;
};

/// Remembers which inputs and attributes were asked for: one that was not could change the meaning,
/// so it is refused.
class OnnxNode {
 public:
  OnnxNode(Surroundings& surroundings, int64_t opset, Values inputs,
           std::vector<std::string> outputs, Attributes attributes);

  Builder& builder() const { return surroundings_.builder(); }
  Surroundings& surroundings() const { return surroundings_; }
  /// Of the node's own domain.
  int64_t opset() const { return opset_; }

  /// Null if the input is left out.
  Value operator[](size_t index);
  /// An input of one element, as a scalar. Null if it is left out or empty.
  Value scalar(size_t index);
  /// Null if the input is left out or empty, as old exporters write it.
  Value nonempty(size_t index);
  Values inputs(size_t first = 0);
  /// Refuses if the input is given.
  void decline(size_t index, std::string_view what);

  int64_t output_count() const { return std::ssize(outputs_); }
  const std::string& output_name(size_t index) const { return outputs_.at(index); }
  bool wants(size_t index) const { return index < outputs_.size() && !outputs_[index].empty(); }

  /// Without a fallback, an attribute is required.
  bool has(std::string_view name) const { return attributes_.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false);
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string text(std::string_view name, const char* fallback = nullptr);
  Ints ints(std::string_view name, std::optional<Ints> fallback = {});
  std::vector<double> reals(std::string_view name);       ///< Empty if absent.
  std::vector<std::string> texts(std::string_view name);  ///< Empty if absent.
  DType dtype(std::string_view name, std::optional<DType> fallback = {});
  Type type(std::string_view name);
  Value tensor(std::string_view name);
  /// An axis of the first input, no longer negative.
  int64_t axis(std::optional<int64_t> fallback = {}, std::string_view name = "axis");
  template <class T>
  T choice(std::string_view name, const char* fallback,
           std::initializer_list<std::pair<std::string_view, T>> meanings) {
    return choose<T>(name, text(name, fallback), meanings);
  }
  Values subgraph(std::string_view name, const Values& arguments = {});
  /// For attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);

  /// A list that old opsets hold in an attribute and new ones in an input. Null if it is in
  /// neither.
  Value list(size_t index, std::string_view name);

  void require_all_read() const;

 private:
  /// Null if it is absent and not required.
  const wire::Message* find(std::string_view name, AttributeType type, bool required);

  Surroundings& surroundings_;
  int64_t opset_;
  Values inputs_;
  std::vector<std::string> outputs_;
  Attributes attributes_;
  std::vector<bool> inputs_read_;
  std::set<std::string, std::less<>> attributes_read_;
};

/// An importer's result. It may hold more values than the node has outputs, and nulls for outputs
/// that the node does not want.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(Value value) : values{value} {}
  Results(Values values) : values(std::move(values)) {}
  // NOLINTEND(google-explicit-constructor)
  Results(std::initializer_list<Value> values) : values(values) {}
  Values values;
};

}  // namespace pippin::onnx
