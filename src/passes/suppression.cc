// torchvision suppresses without a limit, and then keeps the first boxes. Where suppression is a
// loop, each box that is spared saves a trip over all the others.
#include "base/lists.h"
#include "ops/control.h"
#include "ops/detection.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "passes/fuse.h"

namespace pippin {
namespace {

/// Whether each row of the result comes from the same row of the first input.
bool keeps_rows(const Node& node) {
  if (const auto* op = node.as<Gather>()) return op->axis > 0 && op->batch_dims == 0;
  return node.as<Squeeze>() != nullptr && !contains(node.as<Squeeze>()->axes, 0);
}

/// Whether x is for one reader alone, and lists the boxes of one class, more than `count` of them.
bool chooses_more_than(int64_t count, Value x) {
  const Node* node = x.producer();
  if (node == nullptr || !x.has_one_use() || node->results.size() != 1) return false;
  if (keeps_rows(*node)) return chooses_more_than(count, node->input(0));
  if (node->as<If>() != nullptr) {
    return std::ranges::any_of(node->regions, [&](const Graph& side) {
      return chooses_more_than(count, side.results[0]);
    });
  }
  return node->as<NonMaxSuppression>() != nullptr &&
         sublist(node->input(1).shape(), 0, 2) == Dims{1, 1} &&
         node->input(2).scalar() > static_cast<double>(count);
}

/// A value whose first `count` rows are those of x.
Value limited_to(int64_t count, Value x) {
  if (!chooses_more_than(count, x)) return x;
  Builder& b = x.builder();
  const Node& node = *x.producer();
  Values inputs = node.inputs;
  if (keeps_rows(node)) inputs[0] = limited_to(count, inputs[0]);
  b.set_source(node.source);
  if (node.as<NonMaxSuppression>() != nullptr)
    inputs[2] = b.scalar(static_cast<double>(count), inputs[2].dtype());
  if (node.regions.empty()) return b.add_node(node.op, inputs).front();
  const auto limit_side = [&](size_t side, const Values& none) {
    return Values{limited_to(count, copy_region(b, node.regions[side], none).front())};
  };
  return node.op.rebuild(inputs, limit_side).front();
}

}  // namespace

Value limit_suppression(const Node& node) {
  const auto* op = node.as<Slice>();
  if (op == nullptr || op->axes != Ints{0} || op->steps != Ints{1}) return {};
  const double end = node.input(2).scalar().value_or(0);
  if (node.input(1).scalar() != 0.0 || end <= 0 || end >= Dim::kUnbounded) return {};
  const Value x = limited_to(static_cast<int64_t>(end), node.input(0));
  if (x == node.input(0)) return {};
  node.builder().set_source(node.source);
  return node.builder().add(*op, x, node.input(1), node.input(2));
}

}  // namespace pippin
