#include "ir/op.h"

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
