#include "base/strings.h"

#include <mutex>
#include <unordered_map>
#include <utility>

namespace pippin {
namespace {

struct Pool {
  struct Claims {
    bool lasts = false;
    int64_t count = 0;  ///< Of the scopes' holds on it.
  };

  std::mutex mutex;
  std::unordered_map<std::string, Claims> strings;
};

/// Never destroyed, since a thread may still run a model while the process exits.
Pool& pool() {
  static Pool* const only = new Pool;
  return *only;
}

thread_local StringScope* current_scope = nullptr;

}  // namespace

const std::string* intern(const std::string& text) {
  if (text.empty()) return nullptr;
  const std::scoped_lock lock(pool().mutex);
  auto& [own, claims] = *pool().strings.try_emplace(text).first;
  claims.lasts = true;
  return &own;
}

StringScope::StringScope() : outer_(std::exchange(current_scope, this)) {}

StringScope::~StringScope() {
  current_scope = outer_;
  if (held_.empty()) return;
  const std::scoped_lock lock(pool().mutex);
  for (const std::string* text : held_) {
    const auto entry = pool().strings.find(*text);
    if (--entry->second.count == 0 && !entry->second.lasts) pool().strings.erase(entry);
  }
}

Tensor passing_strings(Shape shape, const std::vector<std::string>& strings) {
  if (current_scope == nullptr || element_count(shape) != std::ssize(strings))
    return Tensor::from_strings(std::move(shape), strings);
  Tensor tensor = Tensor::zeros(DType::kString, std::move(shape));
  const std::scoped_lock lock(pool().mutex);
  for (size_t i = 0; i < strings.size(); ++i) {
    if (strings[i].empty()) continue;
    auto& [own, claims] = *pool().strings.try_emplace(strings[i]).first;
    tensor.mutable_data<const std::string*>()[i] = current_scope->held_.emplace_back(&own);
    ++claims.count;
  }
  return tensor;
}

}  // namespace pippin
