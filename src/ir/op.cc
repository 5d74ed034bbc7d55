#include "ir/op.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "ir/graph.h"

namespace pippin {
namespace {

template <class T>
bool same(const T* a, const T* b) {
  return *a == *b;
}
bool same(const double* a, const double* b) {
  return std::bit_cast<uint64_t>(*a) == std::bit_cast<uint64_t>(*b);
}
bool same(EnumRef a, EnumRef b) { return *a.value == *b.value; }

size_t hash_of(const Constant* value) { return value->hash(); }
size_t hash_of(const int64_t* value) { return *value; }
size_t hash_of(EnumRef choice) { return *choice.value; }
size_t hash_of(const Ints* values) {
  size_t hash = 0;
  for (const int64_t value : *values) hash = hash * 31 + value;
  return hash;
}
/// The other attributes seldom tell nodes with the same inputs apart.
size_t hash_of(const void* /*attribute*/) { return 0; }

}  // namespace

namespace detail {

std::vector<std::string> to_snake_case(const std::vector<std::string_view>& enumerators) {
  std::vector<std::string> names;
  for (const std::string_view enumerator : enumerators) {
    std::string& name = names.emplace_back();
    for (const char letter : enumerator.substr(1)) {
      if (std::isupper(letter) != 0 && !name.empty()) name += '_';
      name += static_cast<char>(std::tolower(letter));
    }
  }
  return names;
}

const Values& inputs_of(const Node& node) { return node.inputs; }

void require_at_most(const Values& inputs, size_t count) {
  require(inputs.size() <= count, "expects at most {} inputs, got {}", count, inputs.size());
}

}  // namespace detail

std::vector<FieldRef> Op::fields() const {
  return info_->fields != nullptr ? info_->fields(data_.get()) : std::vector<FieldRef>();
}

Op Op::edited(const std::function<void(const FieldRef&)>& edit) const {
  Op copy(*info_, data_.get());
  for (const FieldRef& field : copy.fields()) edit(field);
  return copy;
}

Values Op::decompose(const Node& node) const {
  return info_->decompose != nullptr ? info_->decompose(data_.get(), node) : Values();
}

Contents Op::contents(const Node& node) const {
  return info_->contents != nullptr ? info_->contents(data_.get(), node) : Contents();
}

Facts Op::facts(const Node& node) const {
  const auto lacks_rank = [](const Type& type) {
    return type.kind() == Type::Kind::kUnknown || (type.is_tensor() && !type.is_ranked());
  };
  const bool is_vague =
      std::ranges::any_of(node.inputs, [&](Value x) { return x && lacks_rank(x.type()); }) ||
      std::ranges::any_of(node.results, lacks_rank, &ValueData::type);
  Facts known = is_vague ? Facts{AxisMap::fixed()} : info_->facts(data_.get(), node);
  known.picks = known.picks || has(kMovesFirstInput) || has(kMovesAllInputs);
  if (known.picks) known.scaling = Scaling::kCommutes;
  return known;
}

Op Op::along(const Ints& axes) const {
  if (axes.empty()) return *this;
  Op moved(*info_, data_.get());
  info_->work_along(moved.data_.get(), axes);
  return moved;
}

Values Op::in_fewer_axes(const Node& node, int64_t most) const {
  return info_->in_fewer_axes != nullptr ? info_->in_fewer_axes(data_.get(), node, most) : Values();
}

bool Op::operator==(const Op& other) const {
  if (info_ != other.info_) return false;
  const std::vector<FieldRef> mine = fields();
  const std::vector<FieldRef> theirs = other.fields();
  for (size_t i = 0; i < mine.size(); ++i) {
    const auto matches = [&]<class T>(T target) {
      return same(target, std::get<T>(theirs[i].target));
    };
    if (!std::visit(matches, mine[i].target)) return false;
  }
  return true;
}

size_t Op::hash() const {
  size_t hash = std::hash<const void*>()(info_);
  for (const FieldRef& field : fields()) {
    hash = hash * 31 + std::visit([](auto target) { return hash_of(target); }, field.target);
  }
  return hash;
}

}  // namespace pippin
