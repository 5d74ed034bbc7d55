#include "runtime/plan.h"

#include <utility>

#include "base/hash_map.h"
#include "base/lists.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "runtime/reordering.h"

namespace pippin {
namespace {

using simd::Function;

std::optional<Function> function_of(Unary::Kind kind) {
  using enum Unary::Kind;
  switch (kind) {
    case kAbs: return Function::kAbs;
    case kNeg: return Function::kNeg;
    case kRelu: return Function::kRelu;
    case kRound: return Function::kRound;
    case kSqrt: return Function::kSqrt;
    case kRsqrt: return Function::kRsqrt;
    case kExp: return Function::kExp;
    case kErf: return Function::kErf;
    case kTanh: return Function::kTanh;
    case kSigmoid: return Function::kSigmoid;
    case kSilu: return Function::kSilu;
    case kGelu: return Function::kGelu;
    case kGeluTanh: return Function::kGeluTanh;
    case kHardSwish: return Function::kHardSwish;
    default: return std::nullopt;
  }
}

std::optional<Function> function_of(Activation::Kind kind) {
  switch (kind) {
    case Activation::Kind::kClip: return Function::kClip;
    case Activation::Kind::kLeakyRelu: return Function::kLeakyRelu;
    case Activation::Kind::kHardSigmoid: return Function::kHardSigmoid;
    default: return std::nullopt;
  }
}

std::optional<Function> function_of(Binary::Kind kind, bool is_left, Value other) {
  using enum Binary::Kind;
  switch (kind) {
    case kAdd: return Function::kAdd;
    case kSub: return is_left ? Function::kSub : Function::kSubFrom;
    case kMul: return Function::kMul;
    case kDiv: return is_left ? Function::kDiv : Function::kDivInto;
    case kMin: return Function::kMin;
    case kMax: return Function::kMax;
    case kPow:
      if (is_left && other.scalar() == 2.0) return Function::kSquare;
      return is_left && other.scalar() == 3.0 ? std::optional(Function::kCube) : std::nullopt;
    default: return std::nullopt;
  }
}

simd::Stage rounding_of(const Node& node) {
  return {.rounds = node.output().dtype() == DType::kFloat16};
}

/// The node as something that is done to its input `index`, if it is such a thing.
std::optional<Link> link_of(const Node& node, size_t index) {
  const Value x = node.input(index);
  const Value y = node.output();
  if (auto link = index == 0 ? quantisation_link(node) : std::nullopt) return link;
  if (!node.op.has(kElementwise) || !is_fp32_or_fp16(x) || !is_fp32_or_fp16(y)) return {};
  if (!x.type().is_ranked() || !y.type().is_ranked() || x.shape() != y.shape()) return {};
  Link link{rounding_of(node)};
  std::optional<Function> function;
  if (node.as<Cast>() != nullptr) {
    function = Function::kIdentity;
  } else if (const auto* unary = node.as<Unary>()) {
    function = function_of(unary->kind);
  } else if (const auto* activation = node.as<Activation>()) {
    function = function_of(activation->kind);
    link.stage.alpha = static_cast<float>(activation->alpha);
    link.stage.beta = static_cast<float>(activation->beta);
  } else if (node.as<PRelu>() != nullptr && index == 0) {
    function = Function::kPRelu;
    link.operand = node.input(1);
  } else if (const auto* binary = node.as<Binary>()) {
    function = function_of(binary->kind, index == 0, node.input(1 - index));
    if (binary->kind != Binary::Kind::kPow) link.operand = node.input(1 - index);
  }
  const bool is_known = link.operand && link.operand.type().is_static() && y.type().is_static();
  if (!function ||
      (is_known && !simd::Spread::of(to_ints(link.operand.shape()), to_ints(y.shape()))))
    return {};
  link.stage.function = *function;
  return link;
}

Types fixed_types(const Node& node) {
  const auto is_fixed = [](Value value) { return !value || value.type().is_static(); };
  if (!std::ranges::all_of(node.inputs, is_fixed)) return {};
  Types types;
  for (const ValueData& result : node.results) {
    if (!result.type.is_static()) return {};
    types.push_back(result.type);
  }
  return types;
}

/// Of a node whose sizes are fixed.
bool only_reshapes(const Node& node) {
  if (const auto* op = node.as<Transpose>()) return moves_nothing(node.input(0), op->perm);
  return node.op.has(kKeepsOrder) && node.op.has(kMovesFirstInput);
}

/// Where a node of fixed sizes starts, if it takes a layer's rows from a stack of states. Other
/// slices are copied, since a view keeps the whole alive, and from being updated in place.
std::optional<int64_t> start_in_stack(const Node& node) {
  const auto* op = node.as<Slice>();
  const Value stack = node.input(0);
  if (op == nullptr || stack.dtype() != DType::kFloat16 || !all_equal(op->steps, 1) ||
      (stack.producer() != nullptr && stack.produced_by<SliceUpdate>() == nullptr) ||
      node.input(1).constant() == nullptr || !contains(op->axes, 0) || node.output().size() == 0 ||
      sublist(node.output().shape(), 1) != sublist(stack.shape(), 1))
    return {};
  const int64_t row =
      node.input(1).ints("starts")[std::ranges::find(op->axes, 0) - op->axes.begin()];
  if (row < 0) return {};
  return row * strides_of(to_ints(stack.shape())).front();
}

/// Of a node whose sizes are fixed.
bool has_small_tensors(const Node& node) {
  constexpr int64_t kMostElements = 1 << 12;
  const auto is_small = [](Value value) {
    return !value || value.size().highest() <= kMostElements;
  };
  return is_small(node.output()) && std::ranges::all_of(node.inputs, is_small);
}

class Planner {
 public:
  Planner(const CompressedWeights& weights, bool fuses) : weights_(weights), fuses_(fuses) {}

  Plan plan(const Graph& graph, bool is_region) const {
    Plan plan{&graph, graph.parameters(), {}};
    HashMap<Value, size_t> open;  // The steps that a node may join, by their results.
    for (const auto& node : graph.nodes) {
      if (node->as<Const>() != nullptr) continue;
      std::optional<Step> joined = fuses_ ? join(*node, open, plan.steps) : std::nullopt;
      const Step& step = plan.steps.emplace_back(joined ? std::move(*joined) : step_for(*node));
      if (step.fast != nullptr && step.result().has_one_use())
        open[step.result()] = plan.steps.size() - 1;
    }
    std::erase_if(plan.steps, [](const Step& step) { return step.nodes.empty(); });
    note_last_uses(plan, is_region);
    return plan;
  }

  Step step_for(const Node& node) const {
    Step step{.nodes = {&node}, .types = fixed_types(node)};
    if (!step.types.empty()) {
      step.shape = to_ints(step.types[0].shape());
      step.view_start = start_in_stack(node);
      step.is_view = step.view_start || only_reshapes(node);
      step.is_slight = node.regions.empty() && has_small_tensors(node);
    }
    for (const Graph& region : node.regions) step.regions.push_back(plan(region, true));
    const auto* gather = node.as<Gather>();
    const bool takes_compressed_rows = gather != nullptr && gather->axis == 0 &&
                                       is_fp32_or_fp16(node.output()) &&
                                       weights_.has(node.input(0));
    step.fast = takes_compressed_rows ? fast_gather : fast_kernel_for(node);
    if (step.fast != nullptr) {
      step.inputs = node.inputs;
      step.tail = {{rounding_of(node)}};
    }
    for (size_t i = 0; i < node.inputs.size() && step.fast == nullptr; ++i) {
      const std::optional<Link> link = node.inputs[i] ? link_of(node, i) : std::nullopt;
      if (!link) continue;
      step.fast = fast_copy;
      step.inputs = {node.inputs[i]};
      step.tail = {*link};
    }
    return step;
  }

 private:
  /// Takes out of `steps` the latest one that the node can be added to, and adds it.
  static std::optional<Step> join(const Node& node, const HashMap<Value, size_t>& open,
                                  std::vector<Step>& steps) {
    std::optional<Link> best;
    size_t latest = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto found = open.find(node.inputs[i]);
      if (found == open.end() || found->second < latest) continue;
      const std::optional<Link> link = link_of(node, i);
      if (!link) continue;
      best = link;
      latest = found->second;
    }
    constexpr size_t kLongestChain = 16;
    if (!best || steps[latest].nodes.size() == kLongestChain) return std::nullopt;
    Step step = std::exchange(steps[latest], {});
    step.nodes.push_back(&node);
    step.tail.push_back(*best);
    return step;
  }

  /// A region's constants are never spent, so that a loop loads them once.
  static void note_last_uses(Plan& plan, bool is_region) {
    HashSet<Value> alive;
    alive.insert(plan.parameters.begin(), plan.parameters.end());
    for (const auto& node : plan.graph->nodes) {
      if (is_region && node->as<Const>() != nullptr) continue;
      for (const Value output : node->outputs()) alive.insert(output);
    }
    const auto spend = [&](const Values& values, Values& spent) {
      for (const Value value : values) {
        if (alive.erase(value) > 0) spent.push_back(value);
      }
    };
    spend(plan.graph->results, plan.spent);
    for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
      spend(step->nodes.back()->outputs(), step->spent);
      spend(step->reads(), step->spent);
    }
  }

  const CompressedWeights& weights_;
  bool fuses_;
};

}  // namespace

Values Step::reads() const {
  Values all;
  for (const Node* node : nodes) all = chain(std::move(all), dependencies(*node));
  return all;
}

std::optional<Link> quantisation_link(const Node& node) {
  const bool quantises = node.as<Quantize>() != nullptr;
  if (!quantises && node.as<Dequantize>() == nullptr) return std::nullopt;
  const Value levels = quantises ? node.output() : node.input(0);
  const Value scale = node.input(1);
  const Value zero = node.input(2);
  if (!is_byte(levels) || scale.dtype() != DType::kFloat32 || scale.size() != 1 ||
      (zero && zero.size() != 1) || node.input(0).constant() != nullptr)
    return std::nullopt;
  Link link{{.function = quantises ? Function::kQuantize : Function::kDequantize,
             .alpha = static_cast<float>(scale.scalar().value_or(1)),
             .beta = static_cast<float>(zero ? zero.scalar().value_or(0) : 0),
             .levels = {static_cast<float>(lowest_value(levels.dtype())),
                        static_cast<float>(highest_value(levels.dtype()))}}};
  if (!scale.scalar()) link.scale = scale;
  if (zero && !zero.scalar()) link.zero = zero;
  return link;
}

Step step_alone(const Node& node, const CompressedWeights& weights) {
  return Planner(weights, false).step_for(node);
}

Plan plan_for(const Graph& graph, const CompressedWeights& weights, bool fuses) {
  return Planner(weights, fuses).plan(graph, false);
}

}  // namespace pippin
