#include "runtime/lowering.h"

#include "ir/rewriter.h"
#include "ops/classical.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/transformer.h"
#include "runtime/datum.h"
#include "runtime/evaluate.h"
#include "runtime/fast.h"
#include "runtime/own_ops.h"
#include "runtime/plan.h"

namespace pippin {
namespace {

constexpr int64_t kFewestElements = 256;

using Loader = std::function<simd::Floats()>;

bool runs_directly(const Node& node) {
  return node.as<Const>() != nullptr || node.as<Assume>() != nullptr || !node.regions.empty() ||
         is_container_op(node.op) || has_kernel(node.op) || fast_kernel_for(node) != nullptr ||
         quantisation_link(node).has_value();
}

Values in_own_ops(const Node& node) {
  if (node.as<Resize>() != nullptr) return as_interpolations(node);
  if (node.as<Recurrent>() != nullptr) return as_recurrence(node);
  return node.as<TreeEnsemble>() != nullptr ? as_forest(node) : Values();
}

bool is_narrow_float(Value value) {
  return value && value.type().is_tensor() && is_float(value.dtype()) &&
         bit_width(value.dtype()) == 16;
}

/// Rounds once, at the end, as a kernel for the whole op would.
Values decompose_in_fp32(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    if (is_narrow_float(input)) input = cast(input, DType::kFloat32);
  }
  if (inputs == node.inputs) {
    Values results = node.op.decompose(node);
    refuse_unless(!results.empty(), "the executor has no kernel for it");
    return results;
  }
  Values results = node.builder().add_node(node.op, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_narrow_float(node.output(i))) results[i] = cast(results[i], node.output(i).dtype());
  }
  return results;
}

Loader levels_loader(const Node& node) {
  const Constant levels = *node.input(0).constant();
  const Constant scales = *node.input(1).constant();
  const Value zero = node.input(2);
  if (!is_integer(levels.dtype()) || bit_width(levels.dtype()) > 8) return {};
  if (zero && zero.dtype() != levels.dtype()) return {};
  if (!simd::Blocks::of(levels.shape(), scales.shape())) return {};
  const std::optional<Constant> zeros = zero ? std::optional(*zero.constant()) : std::nullopt;
  return [=] {
    return simd::Floats::of_levels(levels.load(), scales.load(), zeros ? zeros->load() : Tensor());
  };
}

/// Whether the constant is stored as fp16, and only waits to be cast.
bool is_widened(Value value) {
  const Constant* wide = value ? value.constant() : nullptr;
  return wide != nullptr && wide->dtype() == DType::kFloat32 && wide->size() >= kFewestElements &&
         wide->cast(DType::kFloat16).cast(DType::kFloat32) == *wide;
}

Loader palette_loader(const Node& node) {
  return [indices = *node.input(0).constant(), table = *node.input(1).constant()] {
    return simd::Floats::of_palette(indices.load(), table.load());
  };
}

}  // namespace

Value CompressedWeights::constant_for(const Node& node) {
  const Value y = node.output();
  const bool is_palette = node.as<Palette>() != nullptr;
  if (!is_palette && node.as<Dequantize>() == nullptr) return {};
  if (!is_weight(y) || !is_fp32_or_fp16(y) || y.size().value() < kFewestElements) return {};
  const Loader load = is_palette ? palette_loader(node) : levels_loader(node);
  if (!load) return {};
  const auto expand = [load, op = node.op, dtype = y.dtype()] {
    const simd::Floats stored = load();
    Tensor result(dtype, stored.shape());
    fast_copy(op, {std::array{&stored}, result, {}});
    return result;
  };
  const Constant expanded = Constant::deferred(y.dtype(), to_ints(y.shape()), expand);
  entries_.emplace(expanded.hash(), Entry{expanded, load});
  return node.builder().constant(expanded);
}

// Folding may since have reshaped or widened the constant.
const CompressedWeights::Entry* CompressedWeights::find(Value value) const {
  const Constant* constant = value && !entries_.empty() ? value.constant() : nullptr;
  if (constant == nullptr) return nullptr;
  for (auto [entry, end] = entries_.equal_range(constant->hash()); entry != end; ++entry) {
    const Constant& own = entry->second.expanded;
    if (own.size() == constant->size() && holds_all_of(constant->dtype(), own.dtype()) &&
        own.reshaped(constant->shape()).cast(constant->dtype()) == *constant)
      return &entry->second;
  }
  return nullptr;
}

simd::Floats CompressedWeights::load(Value value) const {
  if (const Entry* entry = find(value)) return entry->load().reshaped(value.constant()->shape());
  return simd::Floats(value.constant()->cast(DType::kFloat16).load());
}

bool CompressedWeights::has(Value value) const {
  return find(value) != nullptr || is_widened(value);
}

Graph lowered(const Graph& graph, CompressedWeights& weights) {
  const auto lower = [&](const Node& node) -> Values {
    if (runs_directly(node)) return {};
    if (const Value constant = weights.constant_for(node)) return {constant};
    if (Values results = in_own_ops(node); !results.empty()) return results;
    const auto* attention = node.as<Attention>();
    if (attention != nullptr && (attention->causal || attention->has_window()))
      return with_reach_in_mask(node);
    return decompose_in_fp32(node);
  };
  Graph result = Rewriter(folder()).run(graph);
  while (true) {
    bool ready = true;
    for_each_node(result, [&](const Node& node) { ready = ready && runs_directly(node); });
    if (ready) return result;
    apply_rule(result, folder(), lower);
  }
}

}  // namespace pippin
