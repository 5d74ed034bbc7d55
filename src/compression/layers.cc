#include "compression/layers.h"

#include <fnmatch.h>

#include "base/lists.h"
#include "base/words.h"
#include "compression/rounding/rotation.h"
#include "ir/rewriter.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "passes/weights.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr int64_t kLongestPaletteStride = 2;

Value stored_weights(Builder& b, const Packed& packed) {
  const Value indices = b.constant(packed.indices);
  const Value parameters = b.constant(packed.parameters);
  const bool are_integers = packed.indices.dtype() != DType::kUInt8 || packed.zeros;
  if (!are_integers) return b.add(Palette{}, indices, parameters);
  return b.add(Dequantize{}, indices, parameters,
               packed.zeros ? b.constant(*packed.zeros) : Value());
}

Value rotated(Value x) {
  const Value matrix = x.builder().constant(rotation_matrix().cast(x.dtype()));
  const Value blocks =
      split_axis(x, x.rank() - 1, {x.dim(-1).value() / kRotationBlock, kRotationBlock});
  return reshape(linear(blocks, matrix), x.shape());
}

Value look_up(const Node& node, const Packed& packed) {
  Builder& b = node.builder();
  Value rows = with_weights(node, stored_weights(b, packed)).front();
  if (!packed.row_scales) return rows;
  const Value scales = along(b.constant(*packed.row_scales), 0, node.input(0).rank());
  rows = rows * b.add(node.op, scales, node.input(1));
  if (packed.is_rotated) rows = rotated(rows);
  return packed.column_scales ? rows * b.constant(*packed.column_scales) : rows;
}

/// A palette's scales follow the layer, and are no part of its weights: Core ML has crashed on
/// that.
Value multiply(const Node& node, const Packed& packed, Value bias) {
  Builder& b = node.builder();
  Value x = node.input(0);
  if (packed.column_scales) x = x * b.constant(*packed.column_scales);
  if (packed.is_rotated) x = rotated(x);
  const Value weights = stored_weights(b, packed);
  if (!packed.row_scales) return b.add(node.op, x, weights, bias);
  const auto per_channel = [&](Value vector) {
    return node.as<Conv>() != nullptr ? along(vector, 1, x.rank()) : vector;
  };
  const Value y = b.add(node.op, x, weights) * per_channel(b.constant(*packed.row_scales));
  return add_if_given(y, per_channel(bias));
}

bool can_be_rotated(const Node& node, const Constant& weights) {
  constexpr int64_t kFewestRows = 2 * kRotationBlock;
  constexpr int64_t kFewestElements = 1 << 16;
  if (node.as<Linear>() == nullptr && node.as<Gather>() == nullptr) return false;
  const Value x = node.as<Linear>() != nullptr ? node.input(0) : node.output();
  const Shape& shape = weights.shape();
  return shape.size() == 2 && shape[1] % kRotationBlock == 0 && shape[0] >= kFewestRows &&
         weights.size() >= kFewestElements && x.type().is_static() && x.rank() <= 3;
}

}  // namespace

std::string Layer::name() const {
  return fmt::format("{} '{}'", readers.front().op, readers.front().name);
}

bool Layer::matches(const std::string& pattern) const {
  return std::ranges::any_of(readers, [&](const Source& reader) {
    return lower_case(reader.op) == lower_case(pattern) || reader.name == pattern ||
           fnmatch(pattern.c_str(), reader.name.c_str(), 0) == 0;
  });
}

Layers::Layers(const Module& module, std::function<bool(const Node&)> is_taken)
    : is_taken_(std::move(is_taken)) {
  const auto note = [&](const Node& node) {
    const Constant* weights = large_weights(node);
    if (weights == nullptr || !is_taken_(node)) return;
    if (indices_.try_emplace(*weights, layers_.size()).second) layers_.push_back({*weights});
    Layer& layer = layers_[indices_.at(*weights)];
    layer.readers.push_back(node.source ? *node.source : Source{std::string(node.op.name()), ""});
    layer.is_looked_up |= node.as<Gather>() != nullptr;
    layer.has_rows_for_results &= node.as<ConvTranspose>() == nullptr;
    layer.suits_rotation &= can_be_rotated(node, *weights);
    if (const auto* op = node.as<Conv>()) {
      layer.is_convolved = true;
      layer.suits_palette &= sorted(op->strides).back() <= kLongestPaletteStride;
    }
  };
  for (const Model& model : module.functions) for_each_node(model.graph, note);
}

std::optional<size_t> Layers::of(const Node& node) const {
  const Constant* weights = large_weights(node);
  if (weights == nullptr || !is_taken_(node) || !indices_.contains(*weights)) return {};
  return indices_.at(*weights);
}

std::map<size_t, std::vector<const Node*>> Layers::within(const Node& node) const {
  std::map<size_t, std::vector<const Node*>> readers;
  const auto note = [&](const Node& reader) {
    if (const std::optional<size_t> layer = of(reader)) readers[*layer].push_back(&reader);
  };
  note(node);
  for (const Graph& region : node.regions) for_each_node(region, note);
  return readers;
}

void Layers::replace(Module& module, const std::vector<std::optional<Packed>>& packed) const {
  // By layer and old bias, so that functions still share them.
  std::vector<HashMap<Constant, Constant>> biases(size());
  const auto corrected = [&](size_t layer, Value bias) {
    const Tensor& lost = packed[layer].value().lost_means;
    if (!bias || bias.constant() == nullptr || !lost) return bias;
    Builder& b = bias.builder();
    const Value sum = cast(cast(bias, DType::kFloat32) + b.constant(lost), bias.dtype());
    return b.constant(biases[layer].try_emplace(*bias.constant(), *sum.constant()).first->second);
  };
  const auto rule = [&](const Node& node) -> Values {
    const std::optional<size_t> layer = of(node);
    if (!layer || !packed[*layer]) return {};
    const Packed& parts = packed[*layer].value();
    return {node.as<Gather>() != nullptr ? look_up(node, parts)
                                         : multiply(node, parts, corrected(*layer, node.input(2)))};
  };
  for (Model& model : module.functions) apply_rule(model.graph, folder(), rule);
}

}  // namespace pippin
