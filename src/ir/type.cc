#include "ir/type.h"

#include "base/error.h"

namespace pippin {
namespace {

Type holding(const Type& container, const Type& element) {
  if (container.kind() == Type::Kind::kMap) return Type::map(container.dtype(), element);
  return container.kind() == Type::Kind::kSequence ? Type::sequence(element)
                                                   : Type::optional(element);
}

}  // namespace

Type::Type(DType dtype, Dims shape)
    : kind_(Kind::kTensor), dtype_(dtype), ranked_(true), shape_(std::move(shape)) {
  refuse_unless(std::ssize(shape_) <= kMaxRank, "rank {} is above the limit of {}", shape_.size(),
                kMaxRank);
  for (const Dim& size : shape_) {
    require(size.highest() >= 0, "shape {} has a negative size", shape_);
  }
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
  type.element_ = std::make_shared<Type>(std::move(element));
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

DType Type::dtype() const {
  refuse_unless(kind_ != Kind::kUnknown, "the type of an input is not known");
  require(kind_ == Kind::kTensor || kind_ == Kind::kMap, "expects a tensor, got {}", *this);
  return dtype_;
}

const Dims& Type::shape() const {
  if (ranked_) return shape_;
  require(kind_ == Kind::kTensor || kind_ == Kind::kUnknown, "expects a tensor, got {}", *this);
  refuse("the rank of an input is known only at run time");
}

const Type& Type::element() const {
  refuse_unless(kind_ != Kind::kUnknown, "the type of an input is not known");
  require(element_, "expects a sequence, a map or an optional, got {}", *this);
  return *element_;
}

Type Type::with_dtype(DType dtype) const { return ranked_ ? Type(dtype, shape_) : unranked(dtype); }

bool Type::operator==(const Type& other) const {
  return kind_ == other.kind_ && dtype_ == other.dtype_ && ranked_ == other.ranked_ &&
         shape_ == other.shape_ && (!element_ || *element_ == *other.element_);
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
