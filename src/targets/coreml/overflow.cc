#include "targets/coreml/overflow.h"

#include <cmath>
#include <unordered_map>

#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace pippin {
namespace {

/// Follows integer inputs through sums and constant factors.
class OverflowFinder {
 public:
  std::vector<Obstacle> run(const Graph& graph) {
    for (const Value input : graph.parameters()) {
      if (is_wide(input)) reach_[input] = kUsualInput;
    }
    for_each_node(graph, [this](const Node& node) { visit(node); });
    for (const Value result : graph.results) report_if_large(result);
    return obstacles_;
  }

 private:
  static constexpr double kUsualInput = 1 << 15;  // A token of a small vocabulary.

  static bool is_wide(Value x) {
    return x.type().is_tensor() && is_integer(x.dtype()) && bit_width(x.dtype()) >= 32;
  }

  static double largest(const Constant& constant) {
    double most = 0;
    for (const double number : constant.load().to_doubles())
      most = std::max(most, std::abs(number));
    return most;
  }

  double reach(Value x) const { return reach_.contains(x) ? reach_.at(x) : 0; }

  void report_if_large(Value x) {
    if (reach(x) <= highest_value(DType::kInt32) || !obstacles_.empty()) return;
    obstacles_.push_back(
        {x.producer()->label(),
         fmt::format("its constants take an input of {:.0f} to {:.0f}, and Core ML's integers have "
                     "32 bits",
                     kUsualInput, reach(x))});
  }

  double reach_of(const Binary& op, Value x, Value y) {
    using enum Binary::Kind;
    const auto factor = [](Value v) {
      return v.constant() != nullptr ? largest(*v.constant()) : 1;
    };
    if (op.kind == kAdd || op.kind == kSub) return std::max(reach(x), reach(y));
    if (op.kind == kMul && bit_width(x.dtype()) == 64)
      return std::max(reach(x) * factor(y), reach(y) * factor(x));
    if (op.kind != kFloorDiv && op.kind != kDiv && op.kind != kMod && op.kind != kRem) return 0;
    report_if_large(x);
    const double divisor = std::max(factor(y), 1.0);
    return op.kind == kMod || op.kind == kRem ? std::min(reach(x), divisor) : reach(x) / divisor;
  }

  void visit(const Node& node) {
    const Value x = node.input(0);
    if (std::ranges::none_of(node.inputs, [this](Value input) { return reach(input) > 0; })) return;
    if (const auto* op = node.as<Binary>()) {
      reach_[node.output()] = reach_of(*op, x, node.input(1));
    } else if (node.as<Cast>() != nullptr && !is_wide(node.output())) {
      if (is_float(node.output().dtype())) report_if_large(x);
    } else if (node.op.only_moves()) {
      for (const Value output : node.outputs()) reach_[output] = reach(x);
    } else if (node.op.has(kMovesAllInputs) || node.as<Reduce>() != nullptr) {
      for (const Value input : node.inputs)
        reach_[node.output()] = std::max(reach(node.output()), reach(input));
    }
  }

  std::unordered_map<Value, double> reach_;  ///< The magnitude that usual inputs lead to.
  std::vector<Obstacle> obstacles_;
};

}  // namespace

std::vector<Obstacle> find_overflow(const Graph& graph) { return OverflowFinder().run(graph); }

}  // namespace pippin
