#include "targets/coreml/network/crops.h"

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/conv.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// Whether the node treats every position of its first input's planes alike.
bool is_per_pixel(const Node& node) {
  if (!node.op.has(kElementwise) && node.as<BatchNorm>() == nullptr) return false;
  if (!node.input(0).type().is_ranked() || node.input(0).type() != node.output().type())
    return false;
  const auto is_per_channel = [&](Value operand) {
    if (operand.constant() == nullptr) return false;
    const int64_t spatial = std::min(node.input(0).rank() - 2, operand.rank());
    return node.as<BatchNorm>() != nullptr || spatial < 0 ||
           all_equal(sublist(operand.shape(), operand.rank() - spatial), 1);
  };
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_per_channel);
}

const Slice* spatial_crop(Value x) {
  const auto* op = x.produced_by<Slice>();
  return op != nullptr && !op->axes.empty() && sorted(op->axes).front() >= 2 &&
                 all_equal(op->steps, 1)
             ? op
             : nullptr;
}

bool follows_convolution(Value x) {
  while (x.producer() != nullptr && is_per_pixel(*x.producer())) x = x.operand(0);
  return x.produced_by<Conv>() != nullptr || x.produced_by<ConvTranspose>() != nullptr;
}

Values delay_crop(const Node& node) {
  if (!is_per_pixel(node)) return {};
  std::vector<const Node*> crops;
  Values inputs = node.inputs;
  for (; spatial_crop(inputs[0]) != nullptr && inputs[0].has_one_use();
       inputs[0] = inputs[0].operand(0)) {
    crops.insert(crops.begin(), inputs[0].producer());
  }
  if (crops.empty() || !follows_convolution(inputs[0])) return {};
  Value y = node.builder().add_node(node.op, inputs).front();
  for (const Node* crop : crops)
    y = node.builder().add(crop->op, y, crop->input(1), crop->input(2));
  return {y};
}

}  // namespace

bool delay_crops(Graph& graph) {
  const auto is_crop = [](const auto& node) { return spatial_crop(node->output()) != nullptr; };
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), is_crop) &&
         apply_rule(graph, folder(), delay_crop);
}

}  // namespace pippin
