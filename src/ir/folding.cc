#include "ir/folding.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "base/lists.h"

namespace pippin {
namespace {

/// Folding may not make more elements than this out of fewer: a broadcast is cheaper to keep.
constexpr int64_t kLargestExpansion = 1 << 18;
/// Nor may it join constants into more than this, so that doubling one over and over soon ends.
constexpr int64_t kLargestJoined = 1 << 26;
/// Larger results wait until a writer or the executor asks for them.
constexpr int64_t kLargestEagerResult = 4096;
/// A recipe runs again for each use, so long chains of them are cut by computing one.
constexpr int kDeepestRecipe = 6;
constexpr int64_t kMostContents = 64;

/// A constant that is taken in fewer parts than this may be computed for each.
constexpr int64_t kFewestSharingParts = 8;

using Operands = std::vector<std::function<Tensor()>>;

Tensors load_all(const Operands& operands) {
  Tensors tensors;
  for (const auto& operand : operands) tensors.push_back(operand ? operand() : Tensor());
  return tensors;
}

/// The most elements that folding may make of these constants.
int64_t most_elements_from(const Values& inputs) {
  int64_t largest = 0;
  int64_t total = 0;
  for (const Value input : std::unordered_set<Value>(inputs.begin(), inputs.end())) {
    if (!input) continue;
    largest = std::max(largest, input.constant()->size());
    total += input.constant()->size();
  }
  return std::max({kLargestExpansion, largest, std::min(total, kLargestJoined)});
}

bool is_small_integer(const Type& type) {
  if (!type.is_static() || !(is_integer(type.dtype()) || type.dtype() == DType::kBool))
    return false;
  const int64_t count = product(type.shape()).value();
  return 0 < count && count <= kMostContents;
}

/// Runs the kernel on the positions of the elements, in place of the elements.
Contents move_contents(const Node& node, const Folder& folder) {
  Contents pool;
  Tensors inputs;
  for (const Value input : node.inputs) {
    if (node.op.has(kMovesAllInputs) || inputs.empty()) {
      if (!input.type().is_static() || input.size().value() > kMostContents) return {};
      const int64_t first = std::ssize(pool);
      pool = chain(pool, input.contents());
      inputs.push_back(Tensor::of(to_ints(input.shape()), iota(first, std::ssize(pool))));
    } else {
      if (input && input.constant() == nullptr) return {};
      inputs.push_back(input ? input.constant()->load() : Tensor());
    }
  }
  return pick(pool, folder.evaluate(node.op, inputs).front().to_ints());
}

}  // namespace

/// It stays in memory until as many elements have been taken as it has.
struct Wholes::Whole {
  Tensor load_for(int64_t count) {
    const std::scoped_lock lock(mutex);
    if (!held) held = constant.load();
    taken += count;
    if (taken < held.size()) return held;
    taken = 0;
    return std::exchange(held, {});
  }

  Constant constant;
  std::mutex mutex;
  Tensor held;
  int64_t taken = 0;
};

std::function<Tensor()> Wholes::loader(const Constant& whole, int64_t count) {
  std::shared_ptr<Whole>& shared = known_[whole];
  if (!shared) {
    shared = std::make_shared<Whole>();
    shared->constant = whole;
  }
  return [shared, count] { return shared->load_for(count); };
}

Values fold(const Node& node, const Folder& folder, Wholes& wholes) {
  if (node.inputs.empty() || !node.regions.empty() || node.op.has(kImpure)) return {};
  Builder& b = node.builder();
  const Type& first = node.output().type();
  const bool one_static_result = node.results.size() == 1 && first.is_static();
  if (one_static_result && product(first.shape()) == 0) {
    return {b.constant(Tensor(first.dtype(), to_ints(first.shape())))};
  }
  if (node.op.has(kNeverFolded)) return {};

  Operands operands;
  std::vector<Constant> ingredients;
  int depth = 0;
  for (const Value input : node.inputs) {
    if (input && input.constant() == nullptr) return {};
    operands.emplace_back();
    if (!input) continue;
    const Constant& constant = ingredients.emplace_back(*input.constant());
    operands.back() = [constant] { return constant.load(); };
    depth = std::max(depth, constant.depth());
  }
  for (const ValueData& result : node.results) {
    if (!result.type.is_tensor()) return {};
    if (!result.type.is_static()) continue;
    if (product(result.type.shape()).value() > most_elements_from(node.inputs)) return {};
  }
  if (!folder.has_kernel(node.op)) return node.op.decompose(node);

  if (one_static_result) {
    const Shape shape = to_ints(first.shape());
    if (node.op.has(kKeepsOrder)) {
      const Constant& data = *node.input(0).constant();
      const bool text = data.dtype() == DType::kString || first.dtype() == DType::kString;
      if (!text) return {b.constant(data.reshaped(shape).cast(first.dtype()))};
    }
    const int64_t whole = node.op.has(kMovesFirstInput) ? node.input(0).constant()->size() : 0;
    if (whole > kLargestEagerResult && whole >= kFewestSharingParts * element_count(shape))
      operands[0] = wholes.loader(*node.input(0).constant(), element_count(shape));
    if (element_count(shape) > kLargestEagerResult && depth < kDeepestRecipe) {
      const auto recipe = [op = node.op, operands, evaluate = folder.evaluate] {
        return evaluate(op, load_all(operands)).front();
      };
      return {b.constant(Constant::deferred(first.dtype(), shape, recipe, std::move(ingredients)))};
    }
  }
  Values results;
  for (const Tensor& result : folder.evaluate(node.op, load_all(operands))) {
    results.push_back(b.constant(result));
  }
  return results;
}

Contents derive_contents(const Node& node, const Folder& folder) {
  if (node.results.size() != 1 || !is_small_integer(node.output().type())) return {};
  const bool moves = node.op.has(kMovesFirstInput) || node.op.has(kMovesAllInputs);
  Contents contents;
  try {
    contents =
        moves && folder.has_kernel(node.op) ? move_contents(node, folder) : node.op.contents(node);
  } catch (const Error&) {
    return {};  // Such as an overflow, which is for the executor to meet or not.
  }
  // Integers wrap and Dims do not. Arithmetic on sizes is taken to fit in 32 bits.
  const DType dtype = node.output().dtype();
  for (std::optional<Dim>& element : contents) {
    if (!element || dtype == DType::kInt64) continue;
    if (dtype == DType::kInt32 && !element->is_static()) continue;
    if (static_cast<double>(element->lowest()) < lowest_value(dtype) ||
        static_cast<double>(element->highest()) > highest_value(dtype)) {
      element.reset();
    }
  }
  return all_equal(contents, std::nullopt) ? Contents() : contents;
}

}  // namespace pippin
