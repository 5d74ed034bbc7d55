#include "ir/type.h"

#include <array>

#include "base/error.h"
#include "base/hash_map.h"

namespace pippin {
namespace {

constexpr size_t kRecentShapes = 64;

Type holding(const Type& container, const Type& element) {
  if (container.kind() == Type::Kind::kMap) return Type::map(container.dtype(), element);
  return container.kind() == Type::Kind::kSequence ? Type::sequence(element)
                                                   : Type::optional(element);
}

}  // namespace

struct Type::Detail {
  Dims shape = {};
  Type element = {};

  /// That of an equal shape, if this thread has made one lately.
  static std::shared_ptr<const Detail> of(Dims shape) {
    thread_local std::array<std::shared_ptr<const Detail>, kRecentShapes> recent;
    // Symbols that are equal may still differ in their bounds.
    if (!pippin::is_static(shape)) return std::make_shared<Detail>(Detail{std::move(shape)});
    size_t hash = shape.size();
    for (const Dim& size : shape) hash = mixed(hash + size.constant());
    std::shared_ptr<const Detail>& known = recent[hash % kRecentShapes];
    if (!known || known->shape != shape) known = std::make_shared<Detail>(Detail{std::move(shape)});
    return known;
  }
};

Type::Type(DType dtype, Dims shape) : kind_(Kind::kTensor), dtype_(dtype) {
  refuse_unless(std::ssize(shape) <= kMaxRank, "rank {} is above the limit of {}", shape.size(),
                kMaxRank);
  for (const Dim& size : shape) require(size.highest() >= 0, "shape {} has a negative size", shape);
  detail_ = Detail::of(std::move(shape));
}

Type Type::unranked(DType dtype) {
  Type type;
  type.kind_ = Kind::kTensor;
  type.dtype_ = dtype;
  return type;
}

Type Type::sequence(Type element) {
  Type type;
  type.kind_ = Kind::kSequence;
  type.detail_ = std::make_shared<Detail>(Detail{.element = std::move(element)});
  return type;
}

Type Type::map(DType key, Type value) {
  Type type = sequence(std::move(value));
  type.kind_ = Kind::kMap;
  type.dtype_ = key;
  return type;
}

Type Type::optional(Type element) {
  Type type = sequence(std::move(element));
  type.kind_ = Kind::kOptional;
  return type;
}

bool Type::is_static() const { return is_ranked() && pippin::is_static(detail_->shape); }

DType Type::dtype() const {
  refuse_unless(kind_ != Kind::kUnknown, "the type of an input is not known");
  require(kind_ == Kind::kTensor || kind_ == Kind::kMap, "expects a tensor, got {}", *this);
  return dtype_;
}

const Dims& Type::shape() const {
  if (is_ranked()) return detail_->shape;
  require(kind_ == Kind::kTensor || kind_ == Kind::kUnknown, "expects a tensor, got {}", *this);
  refuse("the rank of an input is known only at run time");
}

const Type& Type::element() const {
  refuse_unless(kind_ != Kind::kUnknown, "the type of an input is not known");
  require(!is_tensor(), "expects a sequence, a map or an optional, got {}", *this);
  return detail_->element;
}

Type Type::with_dtype(DType dtype) const {
  Type type = unranked(dtype);
  if (is_ranked()) type.detail_ = detail_;
  return type;
}

bool Type::operator==(const Type& other) const {
  if (kind_ != other.kind_ || dtype_ != other.dtype_) return false;
  if (!detail_ || !other.detail_ || detail_ == other.detail_) return detail_ == other.detail_;
  return detail_->shape == other.detail_->shape && detail_->element == other.detail_->element;
}

Type either(const Type& a, const Type& b) {
  if (a.kind() == Type::Kind::kUnknown || b.kind() == Type::Kind::kUnknown) return {};
  require(a.kind() == b.kind() && (!a.is_tensor() || a.dtype() == b.dtype()),
          "a value cannot be both {} and {}", a, b);
  if (!a.is_tensor()) return holding(a, either(a.element(), b.element()));
  if (!a.is_ranked() || !b.is_ranked() || a.rank() != b.rank()) return Type::unranked(a.dtype());
  Dims shape = a.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != b.shape()[i]) shape[i] = Dim::fresh();
  }
  return a.with_shape(shape);
}

std::string to_string(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::kTensor:
      return type.is_ranked() ? fmt::format("{}{}", type.dtype(), type.shape())
                              : fmt::format("{}[*]", type.dtype());
    case Type::Kind::kSequence: return fmt::format("sequence<{}>", type.element());
    case Type::Kind::kMap: return fmt::format("map<{},{}>", type.dtype(), type.element());
    case Type::Kind::kOptional: return fmt::format("optional<{}>", type.element());
    default: return "unknown";
  }
}

}  // namespace pippin
