#include "targets/coreml/placement.h"

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"

namespace pippin {
namespace {

/// Null if nothing speaks against it.
const char* reason_to_leave(const Node& node, bool has_ranges) {
  const Value y = node.output();
  if (!node.regions.empty())
    return "branches and loops run on the CPU; --bind can settle a condition";
  if (node.as<Recurrent>() != nullptr) return "recurrent layers are reported to fall back";
  if (node.as<Gather>() != nullptr || node.as<GatherElements>() != nullptr ||
      node.as<ScatterElements>() != nullptr || node.as<ScatterNd>() != nullptr) {
    return "gathers and scatters are reported to fall back";
  }
  if (node.as<TopK>() != nullptr || node.as<NonZero>() != nullptr || node.as<CumSum>() != nullptr ||
      node.as<Random>() != nullptr) {
    return "sorting, scans and random draws are likely to fall back; --output can cut the graph "
           "before them";
  }
  if (y.dtype() == DType::kFloat32)
    return "it computes in fp32; --precision fp16 or a lower --min-snr keeps less so";
  if (y.dtype() == DType::kInt32)
    return "it computes on integers; fixed sizes with --shape fold those that are sizes";
  if (has_ranges && !y.type().is_static())
    return "its shape has a range; a fixed --shape, or a list of shapes, suits better";
  if (const auto* op = node.as<Conv>(); op != nullptr && !all_equal(op->dilations, 1))
    return "dilated convolutions are reported to fall back";
  return y.rank() == 5 ? "tensors of rank 5 suit it poorly" : nullptr;
}

}  // namespace

std::vector<Obstacle> likely_off_neural_engine(const Model& model) {
  const auto is_ranged = [](const Port& port) {
    return !port.type.is_static() && port.shapes.empty();
  };
  const bool has_ranges = std::ranges::any_of(model.signature.inputs, is_ranged);
  std::vector<Obstacle> found;
  std::set<std::string> listed;
  for_each_node(model.graph, [&](const Node& node) {
    if (is_weight(node.output()) || node.as<Cast>() != nullptr) return;
    const char* reason = reason_to_leave(node, has_ranges);
    if (reason != nullptr && listed.insert(node.label()).second)
      found.push_back({node.label(), reason});
  });
  return found;
}

}  // namespace pippin
