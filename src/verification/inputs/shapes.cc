#include "verification/inputs/shapes.h"

#include <bit>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "meanings/inference.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr int64_t kTypicalLength = 64;
constexpr int64_t kTypicalSide = 256;
constexpr int64_t kTypicalRecording = 16384;
/// Stands in for an upper bound that a model does not give.
constexpr int64_t kSpanOfUnbounded = 16;
/// Of a longer list, so many are tried, evenly spread.
constexpr int64_t kMostListedTried = 32;
/// Roughly how many multiply-adds take as long as making one element, and as starting one op.
constexpr double kWorkOfElement = 50;
constexpr double kWorkOfOp = 1e4;

int64_t floor_power(int64_t n) { return static_cast<int64_t>(std::bit_floor<uint64_t>(n)); }

struct Sizes {
  int64_t smallest;
  int64_t typical;
  int64_t largest;
};

/// The typical one is a power of two where the range allows, since strides often need one.
Sizes sizes_of(const Dim& size, int64_t usual) {
  if (size.is_static()) return {size.value(), size.value(), size.value()};
  const int64_t lowest = std::max<int64_t>(size.lowest(), 1);
  const int64_t unbounded = usual == kTypicalRecording ? 2 * usual : lowest + kSpanOfUnbounded;
  const int64_t highest =
      std::max(size.highest() >= Dim::kUnbounded ? unbounded : size.highest(), lowest);
  const int64_t wish = std::max(usual, floor_power(highest / kTypicalLength));
  const int64_t middle = (lowest + highest) / 2;
  const int64_t within = floor_power(middle) > lowest ? floor_power(middle) : middle;
  return {lowest, wish < highest ? std::max(wish, lowest) : within, highest};
}

/// `choose` picks a size of each range. Lists pair by position, so one index serves them all.
InputShapes shapes_by(const std::vector<Port>& inputs, int64_t listed,
                      const std::function<int64_t(const Sizes&)>& choose) {
  InputShapes shapes;
  std::map<std::string, int64_t> by_symbol;
  for (const Port& port : inputs) {
    Shape& shape = shapes.emplace_back();
    if (!port.shapes.empty()) {
      shape = port.shapes[std::min<int64_t>(listed, std::ssize(port.shapes) - 1)];
      continue;
    }
    const int64_t usual = picture_has_channels_last(port.type) ? kTypicalSide : kTypicalLength;
    for (const Dim& size : port.type.is_ranked() ? port.type.shape() : Dims()) {
      const bool is_batch = shape.empty() && port.type.rank() == 4;
      const bool is_time = port.means(Meaning::kSound) && std::ssize(shape) + 1 == port.type.rank();
      const int64_t own = choose(sizes_of(size, is_batch  ? 2
                                                : is_time ? kTypicalRecording
                                                          : usual));
      const bool is_named = size.as_atom() != nullptr && !size.as_atom()->name.empty();
      shape.push_back(is_named ? by_symbol.try_emplace(size.as_atom()->name, own).first->second
                               : own);
    }
  }
  return shapes;
}

/// The indices into the inputs' lists, from the smallest shape to the largest.
Ints listed_by_size(const std::vector<Port>& inputs) {
  const auto leader =
      std::ranges::find_if(inputs, [](const Port& port) { return !port.shapes.empty(); });
  if (leader == inputs.end()) return {0};
  Ints order = iota(0, std::ssize(leader->shapes));
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return element_count(leader->shapes[i]); });
  return order;
}

class Reshaper : public Rewriter {
 public:
  explicit Reshaper(const InputShapes& shapes) : Rewriter(folder()), shapes_(shapes) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    const bool is_free = old.type().is_ranked() && std::ssize(shapes_[index]) == old.rank();
    return builder().parameter(is_free ? old.type().with_shape(to_dims(shapes_[index]))
                                       : old.type());
  }

  const InputShapes& shapes_;
};

Cost cost_of(const Graph& graph) {
  Cost cost;
  const auto count = [&](Value value) {
    if (!value.type().is_static()) return;
    cost.work += kWorkOfElement * static_cast<double>(value.size().value());
    cost.largest_tensor = std::max(cost.largest_tensor, value.size().value());
  };
  std::ranges::for_each(graph.parameters(), count);
  for_each_node(graph, [&](const Node& node) {
    if (node.as<Const>() != nullptr || node.op.has(kNeverFolded)) return;
    cost.work += kWorkOfOp + multiply_adds(node);
    if (!node.op.has(kKeepsOrder)) count(node.output());
  });
  return cost;
}

}  // namespace

InputShapes typical_shapes(const std::vector<Port>& inputs) {
  const Ints order = listed_by_size(inputs);
  return shapes_by(inputs, order[(order.size() - 1) / 2], &Sizes::typical);
}

Cost cost_at(const Graph& graph, const InputShapes& shapes) {
  const auto is_fixed = [](Value input) {
    return !input.type().is_ranked() || input.type().is_static();
  };
  if (std::ranges::all_of(graph.parameters(), is_fixed)) return cost_of(graph);
  try {
    return cost_of(Reshaper(shapes).run(graph));
  } catch (const Error&) {
    return {};
  }
}

ShapePlan plan_shapes(const std::vector<Port>& inputs,
                      const std::function<Cost(const InputShapes&)>& cost, const Budget& budget) {
  ShapePlan plan{{typical_shapes(inputs)}};
  const auto offer = [&](const InputShapes& shapes) {
    if (contains(plan.shapes, shapes)) return true;
    const Cost own = cost(shapes);
    const bool fits =
        own.work <= budget.work_of_largest_shape && own.largest_tensor <= budget.largest_tensor;
    if (fits) plan.shapes.push_back(shapes);
    plan.exceeds_budget = plan.exceeds_budget || !fits;
    return fits;
  };
  const Ints order = listed_by_size(inputs);
  offer(shapes_by(inputs, order.front(), &Sizes::smallest));
  const int64_t tried = std::min<int64_t>(std::ssize(order), kMostListedTried);
  for (int64_t i = 1; i < tried; ++i)
    offer(shapes_by(inputs, order[i * (std::ssize(order) - 1) / (tried - 1)], &Sizes::typical));

  for (int halvings = 0; (Dim::kUnbounded >> halvings) > 0; ++halvings) {
    const auto large = [halvings](const Sizes& sizes) {
      const int64_t size =
          halvings == 0 ? sizes.largest : floor_power(sizes.largest - 1) >> (halvings - 1);
      return std::max(size, sizes.typical);
    };
    if (offer(shapes_by(inputs, order.back(), large))) break;
  }
  return plan;
}

}  // namespace pippin
