#include "targets/coreml/usual_shapes.h"

#include <array>

#include "base/lists.h"
#include "ir/trial.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Shapes = std::vector<Shape>;

/// Strides and patches mostly call for a power of two, or for a small multiple of one.
constexpr auto kSizesToTry = std::to_array<int64_t>(
    {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16384, 224, 240, 840, 3, 5, 6, 7});

bool is_flexible(const Port& port) { return port.type.is_ranked() && !port.type.is_static(); }

/// Empty unless the user or the source has named a default.
Shape given_default(const Port& port) {
  if (!port.shapes.empty()) return port.shapes.front();
  return admits(port.type, port.usual_shape) ? port.usual_shape : Shape();
}

/// The inputs' flexible sizes. Those that a given default settles keep its number.
class Sizes {
 public:
  explicit Sizes(const std::vector<Port>& inputs) : inputs_(inputs) {
    for (const Port& port : inputs) {
      const Shape given = given_default(port);
      for (size_t axis = 0; axis < given.size(); ++axis)
        settled_.emplace_back(port.type.shape()[axis], given[axis]);
    }
    for (const Port& port : inputs) {
      for (const Dim& size : is_flexible(port) ? port.type.shape() : Dims()) {
        if (!size.is_static() && !settled(size) && !contains(open_, size)) open_.push_back(size);
      }
    }
  }

  /// The likeliest first.
  std::vector<Shapes> candidates() const {
    std::vector<Shapes> all;
    const auto add = [&](const std::function<int64_t(const Dim&)>& wanted) {
      Shapes shapes = nearest(wanted);
      if (!contains(all, shapes)) all.push_back(std::move(shapes));
    };
    for (const int64_t number : kSizesToTry) {
      add([&](const Dim& size) { return is_batch(size) ? 1 : number; });
      // One size may be the sum of two others, as a mask's is of the past and the new tokens.
      for (const Dim& sum : number == 1 ? open_ : Dims())
        add([&](const Dim& size) { return size == sum ? 2 : 1; });
    }
    for (const int64_t number : kSizesToTry) add([&](const Dim& /*size*/) { return number; });
    add([](const Dim& size) { return size.highest() < Dim::kUnbounded ? size.highest() : 1; });
    for (const int64_t number : iota(3, 32))
      add([&](const Dim& size) { return is_batch(size) && open_.size() > 1 ? 1 : number; });
    return all;
  }

 private:
  std::optional<int64_t> settled(const Dim& size) const {
    const auto found = std::ranges::find(settled_, size, &std::pair<Dim, int64_t>::first);
    return found != settled_.end() ? std::optional(found->second) : std::nullopt;
  }

  bool is_batch(const Dim& size) const {
    return std::ranges::any_of(inputs_, [&](const Port& port) {
      return is_flexible(port) && port.type.rank() > 1 && port.type.shape().front() == size;
    });
  }

  Shapes nearest(const std::function<int64_t(const Dim&)>& wanted) const {
    Shapes shapes;
    for (const Port& port : inputs_) {
      Shape& shape = shapes.emplace_back(given_default(port));
      if (!shape.empty() || !is_flexible(port)) continue;
      for (const Dim& size : port.type.shape()) {
        const int64_t number = settled(size).value_or(wanted(size));
        shape.push_back(std::clamp(number, size.lowest(), size.highest()));
      }
    }
    return shapes;
  }

  const std::vector<Port>& inputs_;
  std::vector<std::pair<Dim, int64_t>> settled_;
  Dims open_;
};

}  // namespace

std::vector<Obstacle> choose_usual_shapes(Model& model) {
  std::vector<Port>& inputs = model.signature.inputs;
  if (std::ranges::none_of(inputs, is_flexible)) return {};
  std::optional<Shapes> best;
  std::string first_failure;
  for (const Shapes& shapes : Sizes(inputs).candidates()) {
    const ShapeTrial trial = try_shapes(model.graph, shapes, folder());
    if (first_failure.empty()) first_failure = trial.failure;
    if (!trial.failure.empty()) continue;
    if (!best || !trial.empties) best = shapes;
    if (!trial.empties) break;
  }
  if (!best) {
    return {{"the inputs",
             "Core ML loads a model at its default shapes, and it runs at none that "
             "was tried (" +
                 first_failure + ")"}};
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_flexible(inputs[i]) && inputs[i].shapes.empty()) inputs[i].usual_shape = (*best)[i];
  }
  return {};
}

}  // namespace pippin
