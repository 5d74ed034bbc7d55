// An op is a plain struct. It has
//
//   kName                     its name in the text form
//   infer(Value...)           its type rule, which rejects inputs that break its contract
//   facts(const Node&)        its axes, cost, weights and hazards; `static facts()` if they are
//   fixed
//
// and, as it needs them,
//
//   fields()                  a tuple of Field, one an attribute
//   kTraits                   what passes may assume of it
//   decompose(Value...)       the same result from simpler ops, or null where it has none
//   contents(Value...)        the elements of a small integer result, symbolically
//   rebuild(Values, Regions)  for an op with regions, how to make it again
//   work_along(Ints)          moves the axes that it works along, unless it has a plain `axis`
//   in_fewer_axes(Node, most) the same result through views of low rank, if `facts` do not tell how
//
// `infer`, `decompose` and `contents` take one Value an input (null if left out), or `const
// Values&`, or `const Node&`, and return one result or a list.
#pragma once

#include <functional>
#include <memory>
#include <tuple>

#include "ir/facts.h"
#include "ir/field.h"
#include "ir/value.h"

namespace pippin {

enum Trait : unsigned {
  /// Each result depends on the elements at its own position in the broadcast inputs.
  kElementwise = 1U << 0,
  /// Results are copies of elements of the first input. Other inputs only say which.
  kMovesFirstInput = 1U << 1,
  /// Results are copies of elements of any input.
  kMovesAllInputs = 1U << 2,
  /// The result is the first input's elements in their order, in another shape or type.
  kKeepsOrder = 1U << 3,
  /// Constant inputs do not make it a constant.
  kNeverFolded = 1U << 4,
  /// Two such nodes with the same inputs may still differ.
  kImpure = 1U << 5,
};

/// Adds the nodes of region `index` to the builder, with these parameters, and gives its results.
using RegionCopier = std::function<Values(size_t index, const Values& parameters)>;

/// What the handle knows of a kind of op.
struct OpInfo {
  std::string_view name;
  unsigned traits;
  std::shared_ptr<void> (*make)(const void* original_or_null);
  std::vector<FieldRef> (*fields)(void* op);
  Types (*infer)(const void* op, const Node& node);
  Values (*decompose)(const void* op, const Node& node);
  Contents (*contents)(const void* op, const Node& node);
  Values (*rebuild)(const void* op, const Values& inputs, const RegionCopier& copy);
  Facts (*facts)(const void* op, const Node& node);
  void (*work_along)(void* op, const Ints& axes);
  Values (*in_fewer_axes)(const void* op, const Node& node, int64_t most);
};

namespace detail {

const Values& inputs_of(const Node& node);
void require_at_most(const Values& inputs, size_t count);

template <class T, class Result, class... Args>
Result call(Result (T::*method)(Args...) const, const void* erased, const Node& node) {
  const T& op = *static_cast<const T*>(erased);
  const Values& inputs = inputs_of(node);
  if constexpr ((std::is_same_v<Args, Value> && ...)) {
    require_at_most(inputs, sizeof...(Args));
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (op.*method)((kIndex < inputs.size() ? inputs[kIndex] : Value())...);
    }
    (std::index_sequence_for<Args...>());
  } else if constexpr ((std::is_same_v<Args, const Values&> && ...)) {
    return (op.*method)(inputs);
  } else {
    return (op.*method)(node);
  }
}

inline Types as_list(Type type) { return {std::move(type)}; }
inline Types as_list(Types types) { return types; }
inline Values as_list(Value value) { return value ? Values{value} : Values{}; }
inline Values as_list(Values values) { return values; }

/// The hooks that tell passes about an op's axes, cost, weights and hazards.
template <class T>
constexpr void describe_facts(OpInfo& info) {
  if constexpr (requires { T::facts(); }) {
    info.facts = [](const void* /*op*/, const Node& /*node*/) { return T::facts(); };
  } else {
    static_assert(
        requires { &T::facts; }, "every op declares its facts");
    info.facts = [](const void* op, const Node& node) { return call(&T::facts, op, node); };
  }
  if constexpr (requires { &T::work_along; }) {
    info.work_along = [](void* op, const Ints& axes) { static_cast<T*>(op)->work_along(axes); };
  } else if constexpr (requires { &T::axis; }) {
    info.work_along = [](void* op, const Ints& axes) { static_cast<T*>(op)->axis = axes.at(0); };
  }
  if constexpr (requires { &T::in_fewer_axes; }) {
    info.in_fewer_axes = [](const void* op, const Node& node, int64_t most) {
      return as_list(static_cast<const T*>(op)->in_fewer_axes(node, most));
    };
  }
}

template <class T>
constexpr OpInfo describe() {
  OpInfo info{};
  describe_facts<T>(info);
  info.name = T::kName;
  if constexpr (requires { T::kTraits; }) info.traits = T::kTraits;
  info.make = [](const void* original) -> std::shared_ptr<void> {
    return std::make_shared<T>(original != nullptr ? *static_cast<const T*>(original) : T{});
  };
  info.infer = [](const void* op, const Node& node) { return as_list(call(&T::infer, op, node)); };
  if constexpr (requires { T::fields(); }) {
    info.fields = [](void* op) {
      const auto bind_all = [op](auto... field) {
        return std::vector<FieldRef>{bind_field(field, *static_cast<T*>(op))...};
      };
      return std::apply(bind_all, T::fields());
    };
  }
  if constexpr (requires { &T::decompose; }) {
    info.decompose = [](const void* op, const Node& node) {
      return as_list(call(&T::decompose, op, node));
    };
  }
  if constexpr (requires { &T::contents; }) {
    info.contents = [](const void* op, const Node& node) { return call(&T::contents, op, node); };
  }
  if constexpr (requires { &T::rebuild; }) {
    info.rebuild = [](const void* op, const Values& inputs, const RegionCopier& copy) {
      return static_cast<const T*>(op)->rebuild(inputs, copy);
    };
  }
  return info;
}

}  // namespace detail

/// Its address identifies the kind of op, as a key of tables.
template <class T>
inline constexpr OpInfo kOpInfo = detail::describe<T>();

/// An immutable op of any kind.
class Op {
 public:
  template <class T>
  requires requires { T::kName; }
  Op(const T& op) : Op(kOpInfo<T>, &op) {}  // NOLINT(google-explicit-constructor)
  /// A copy of `original`, or the op with default attributes.
  explicit Op(const OpInfo& info, const void* original = nullptr)
      : info_(&info), data_(info.make(original)) {}

  const OpInfo& info() const { return *info_; }
  std::string_view name() const { return info_->name; }
  bool has(Trait trait) const { return (info_->traits & trait) != 0; }
  bool only_moves() const { return has(kMovesFirstInput) || has(kKeepsOrder); }
  template <class T>
  const T* as() const {
    return info_ == &kOpInfo<T> ? static_cast<const T*>(data_.get()) : nullptr;
  }

  /// For reading only: see `edited`.
  std::vector<FieldRef> fields() const;
  /// A copy on each of whose attributes `edit` has been called.
  Op edited(const std::function<void(const FieldRef&)>& edit) const;

  Types infer(const Node& node) const { return info_->infer(data_.get(), node); }
  /// Empty if the op has none for this node.
  Values decompose(const Node& node) const;
  Contents contents(const Node& node) const;
  Values rebuild(const Values& inputs, const RegionCopier& copy) const {
    return info_->rebuild(data_.get(), inputs, copy);
  }
  /// Of a node with a tensor of unknown rank, only what the traits tell.
  Facts facts(const Node& node) const;
  /// The same op, with `axes` in place of those that it works along.
  Op along(const Ints& axes) const;
  /// Empty if the op has no way of its own for this node.
  Values in_fewer_axes(const Node& node, int64_t most) const;

  bool operator==(const Op& other) const;
  size_t hash() const;

 private:
  const OpInfo* info_;
  std::shared_ptr<void> data_;
};

/// A constant tensor.
struct Const {
  static constexpr std::string_view kName = "const";
  Constant value;
  static auto fields() { return std::tuple{Field{"value", &Const::value}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer() const { return {value.dtype(), to_dims(value.shape())}; }
};

}  // namespace pippin
