#include "passes/fuse.h"

#include <cmath>

#include "base/lists.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/shape.h"

namespace pippin {
namespace {

bool is_constant(Value x) { return x.constant() != nullptr; }
bool is_constant_or_absent(Value x) { return !x || is_constant(x); }

/// x * scale + shift, with constants that may each be null.
struct Affine {
  Value x;
  Value scale = {};
  Value shift = {};
};

std::optional<Affine> as_affine(const Node& node) {
  if (const auto* op = node.as<BatchNorm>()) {
    if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant)) return std::nullopt;
    const int64_t rank = node.output().rank();
    const Value scale = node.input(3) / sqrt(node.input(2) + op->epsilon);
    return Affine{node.input(0), along(scale, 1, rank),
                  along(node.input(4) - node.input(1) * scale, 1, rank)};
  }
  const auto* op = node.as<Binary>();
  if (op == nullptr || !is_float(node.output().dtype())) return std::nullopt;
  const bool swapped = is_constant(node.input(0));
  const Value x = node.input(swapped ? 1 : 0);
  const Value c = node.input(swapped ? 0 : 1);
  if (!is_constant(c) || x.type() != node.output().type()) return std::nullopt;
  if (op->kind == Binary::Kind::kAdd) return Affine{x, {}, c};
  if (op->kind == Binary::Kind::kMul) return Affine{x, c};
  if (op->kind == Binary::Kind::kSub && !swapped) return Affine{x, {}, -c};
  if (op->kind == Binary::Kind::kDiv && !swapped) return Affine{x, 1 / c};
  return std::nullopt;
}

/// The map as one that varies along the axes from `first` up to `last` alone, and has their shape.
std::optional<Affine> along_axes(Affine map, int64_t first, int64_t last) {
  const Dims shape = sublist(map.x.shape(), first, last);
  if (!is_static(shape)) return std::nullopt;
  for (Value* part : {&map.scale, &map.shift}) {
    if (!*part) continue;
    const Value full_rank = with_rank(*part, map.x.rank());
    const Dims own = sublist(full_rank.shape(), first, last);
    if (product(own) != part->size()) return std::nullopt;
    *part = expand(reshape(full_rank, own), shape);
    if (!is_constant(*part)) return std::nullopt;
    // An infinity would turn into NaN among weights of both signs.
    for (const double value : part->tensor("a scale").to_doubles()) {
      if (!std::isfinite(value)) return std::nullopt;
    }
  }
  return map;
}

Value scaled(Value x, Value scale) { return !x ? scale : scale ? x * scale : x; }

Value shifted(Value bias, const Affine& map) {
  const Value kept = bias ? scaled(bias, map.scale) : bias;
  return kept ? add_if_given(kept, map.shift) : map.shift;
}

/// A ConvTranspose's output channels are spread over the first two axes of its weights.
Value scale_filters(const Node& layer, Value scale) {
  const Value weight = layer.input(1);
  const auto* transposed = layer.as<ConvTranspose>();
  if (!scale) return weight;
  if (transposed == nullptr) return weight * along(scale, 0, weight.rank());
  const Value by_group = reshape(scale, {transposed->groups, weight.dim(1)});
  const Value by_row = repeat_each(by_group, 0, floor_div(weight.dim(0), transposed->groups));
  return weight * unsqueeze(by_row, iota(2, weight.rank()));
}

Value fold_affine(const Affine& given) {
  const Node* layer = given.x.producer();
  if (layer == nullptr || !given.x.has_one_use() || !given.x.type().is_ranked()) return {};
  const Facts facts = layer->facts();
  if (!facts.affine) return {};
  const auto map = along_axes(given, facts.affine->first_axis, facts.affine->last_axis);
  Values inputs = layer->inputs;
  inputs.resize(facts.affine->scale_input + 2);
  Value& scale = inputs[facts.affine->scale_input];
  Value& shift = inputs.back();
  if (!map || !is_constant_or_absent(shift)) return {};
  if (facts.weights == facts.affine->scale_input) {
    if (map->scale && !is_constant(scale)) return {};
    layer->builder().set_source(layer->source);  // Messages about the result are about the layer.
    scale = scale_filters(*layer, map->scale);
  } else {
    if (!is_constant_or_absent(scale)) return {};
    scale = scaled(scale, map->scale);
  }
  shift = shifted(shift, *map);
  return layer->builder().add_node(layer->op, inputs).front();
}

/// A window op's pads plus those of the Pad that makes `x`, if that pads spatial axes with `fill`.
std::optional<Ints> merged_pads(Value x, Ints pads, double fill) {
  const auto* op = x.produced_by<Pad>();
  if (op == nullptr || op->mode != Pad::Mode::kConstant || !is_constant(x.operand(1)))
    return std::nullopt;
  if ((x.operand(2) ? x.operand(2).scalar() : 0.0) != fill) return std::nullopt;
  const Ints all = x.operand(1).ints("pads");
  const int64_t rank = x.rank();
  if (!all_equal(pick(all, {0, 1, rank, rank + 1}), 0) || sorted(all).front() < 0)
    return std::nullopt;
  const Ints spatial = chain(sublist(all, 2, rank), sublist(all, rank + 2));
  for (size_t i = 0; i < pads.size(); ++i) pads[i] += spatial[i];
  return pads;
}

Value fold_pad(Conv op, const Node& node) {
  const std::optional<Ints> pads = merged_pads(node.input(0), op.pads, 0);
  if (!pads) return {};
  op.pads = *pads;
  return node.builder().add(op, node.input(0).operand(0), node.input(1), node.input(2));
}

Value fold_pad(Pool op, Value x) {
  const bool averages = op.kind == Pool::Kind::kAverage;
  if (averages && !op.count_pads && !all_equal(op.pads, 0)) return {};
  std::optional<Ints> pads = merged_pads(x, op.pads, averages ? 0 : -INFINITY);
  // Zeros cannot win over what is not negative, so long as each window holds some of that.
  const bool after_relu = x.produced_by<Pad>() != nullptr && is_nonnegative(x.operand(0));
  if (!pads && !averages && after_relu && all_equal(op.dilations, 1))
    pads = merged_pads(x, op.pads, 0);
  if (!pads) return {};
  for (size_t i = 0; i < pads->size(); ++i) {
    if ((*pads)[i] >= op.kernel[i % op.kernel.size()]) return {};
  }
  op.pads = *pads;
  op.count_pads = averages;
  return x.builder().add(op, x.operand(0));
}

bool swaps_last_axes(Value x) {
  const auto* op = x.produced_by<Transpose>();
  return op != nullptr && op->perm == chain(iota(0, x.rank() - 2), {x.rank() - 1, x.rank() - 2});
}

Value fold_matmul(const MatMul& op, Value a, Value b) {
  Builder& builder = a.builder();
  if (swaps_last_axes(b))
    return builder.add(MatMul{op.transpose_a, !op.transpose_b}, a, b.operand(0));
  if (b.rank() == 2 && is_weight(b) && is_float(b.dtype())) {
    return linear(op.transpose_a ? swap_axes(a, -1, -2) : a,
                  op.transpose_b ? b : transpose_weight(b, {1, 0}));
  }
  if (swaps_last_axes(a))
    return builder.add(MatMul{!op.transpose_a, op.transpose_b}, a.operand(0), b);
  return {};
}

}  // namespace

Value fold_into_layer(const Node& node) {
  if (const auto* op = node.as<Conv>()) return fold_pad(*op, node);
  if (const auto* op = node.as<Pool>()) return fold_pad(*op, node.input(0));
  if (const auto* op = node.as<MatMul>()) return fold_matmul(*op, node.input(0), node.input(1));
  const std::optional<Affine> map = as_affine(node);
  return map ? fold_affine(*map) : Value();
}

Values fuse(const Node& node) {
  if (!node.output().type().is_ranked()) return {};
  Value fused = recognise_spelled_op(node);
  if (!fused) fused = fold_into_layer(node);
  if (!fused) fused = fold_text_imputer(node);
  if (!fused) fused = limit_suppression(node);
  return fused ? Values{fused} : Values{};
}

}  // namespace pippin
