#include "runtime/layers.h"

#include "base/lists.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "runtime/fast.h"
#include "runtime/packing.h"
#include "runtime/strided.h"
#include "runtime/winograd.h"

namespace pippin {
namespace {

constexpr int64_t kSmallModel = 1 << 23;
constexpr int64_t kMediumModel = 1 << 25;

/// The elements of its constants. None counts for much more than a medium model, lest the sum
/// overflow.
int64_t weight_count(const Graph& graph) {
  int64_t count = 0;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Const>()) count += std::min(op->value.size(), kMediumModel + 1);
  });
  return count;
}

/// How many positions a channels-first value has.
Dim pixels_of(Value x) { return x.dim(0) * product(sublist(x.shape(), 2)); }

bool has_constant_weights(const Node& node) {
  const Constant* weights = node.input(1).constant();
  return weights != nullptr && weights->size() > 0 &&
         (!node.input(2) || node.input(2).constant() != nullptr);
}

const Constant* bias_of(const Node& node) {
  return node.input(2) ? node.input(2).constant() : nullptr;
}

/// Wider ones would make a padded copy of the input that is mostly zeros.
bool are_modest(const Ints& pads) {
  constexpr int64_t kWidest = 256;
  return std::ranges::all_of(pads, [](int64_t pad) { return 0 <= pad && pad <= kWidest; });
}

/// A large pointwise layer on a sequence, as a language model has them.
bool is_matrix_in_disguise(const Node& conv) {
  constexpr int64_t kLarge = 1 << 16;
  const Constant& weights = *conv.input(1).constant();
  const Value y = conv.output();
  return all_equal(sublist(weights.shape(), 2), 1) && weights.size() >= kLarge &&
         (y.rank() == 3 || y.dim(2) == 1 || y.dim(3) == 1);
}

/// A ConvTranspose is a Conv that makes each offset within a stride as channels of its own. That
/// has this many taps along each axis.
Ints taps_per_offset(const Ints& kernel, const Ints& strides) {
  Ints taps;
  for (size_t i = 0; i < kernel.size(); ++i) taps.push_back(simd::ceil_div(kernel[i], strides[i]));
  return taps;
}

/// What is to be cropped from the result of that Conv: before each axis, and then after each.
Ints crops_of(const ConvTranspose& op, const Ints& kernel) {
  const Ints taps = taps_per_offset(kernel, op.strides);
  Ints crops = op.pads;
  for (size_t i = 0; i < kernel.size(); ++i)
    crops[kernel.size() + i] += taps[i] * op.strides[i] - kernel[i];
  return crops;
}

bool suits_offsets(const ConvTranspose& op, const Ints& kernel) {
  return op.groups == 1 && all_equal(op.dilations, 1) && are_modest(crops_of(op, kernel)) &&
         are_modest(taps_per_offset(kernel, op.strides)) &&
         std::ranges::equal(op.strides, kernel, std::less_equal<>());
}

/// [offsets * filters, channels, taps...] from [channels, filters, kernel...].
Constant weights_by_offset(const Constant& weights, const Ints& strides) {
  const Ints sizes = sublist(weights.shape(), 0, 2);
  const Ints taps = taps_per_offset(sublist(weights.shape(), 2), strides);
  const Shape shape = chain({element_count(strides) * sizes[1], sizes[0]}, taps);
  return Constant::deferred(weights.dtype(), shape, [=] {
    Ints pads(2 * shape.size());
    for (size_t i = 0; i < taps.size(); ++i)
      pads[shape.size() + 2 + i] = taps[i] * strides[i] - weights.shape()[2 + i];
    const Tensor whole = evaluate(Pad{}, {weights.load(), Tensor::vector(pads)}).front();
    const Ints dense = strides_of(whole.shape());
    Ints steps = chain(sublist(dense, 2), {dense[1], dense[0]});
    int64_t last_tap = 0;
    for (size_t i = 0; i < taps.size(); ++i) {
      steps.push_back(-strides[i] * dense[2 + i]);
      last_tap -= (taps[i] - 1) * steps.back();
    }
    return strided_copy(whole, chain(strides, {sizes[1], sizes[0]}, taps), steps, last_tap)
        .reshaped(shape);
  });
}

/// If channels-last x comes from padding its spatial axes with zeros, adds those to `pads` and
/// gives what was padded.
Value without_zero_padding(Value x, Ints& pads) {
  const auto* op = x.produced_by<Pad>();
  if (op == nullptr || op->mode != Pad::Mode::kConstant || x.operand(1).constant() == nullptr)
    return x;
  const Value fill = x.producer()->input(2);
  const Ints amounts = x.operand(1).ints("pads");
  const int64_t rank = x.rank();
  const bool is_spatial = all_equal(pick(amounts, {0, rank - 1, rank, 2 * rank - 1}), 0);
  if (!is_spatial || !are_modest(amounts) || (fill && fill.scalar() != 0.0)) return x;
  for (int64_t i = 0; i < rank - 2; ++i) {
    pads[i] += amounts[1 + i];
    pads[rank - 2 + i] += amounts[rank + 1 + i];
  }
  return x.operand(0);
}

}  // namespace

bool has_small_weights(const Graph& graph) { return weight_count(graph) <= kSmallModel; }

LayerPacker::LayerPacker(const Graph& graph, bool takes_in_pads)
    : weight_count_(weight_count(graph)), takes_in_pads_(takes_in_pads) {}

bool LayerPacker::packs_matrix_for(const Dim& rows) const {
  constexpr int64_t kManyRows = 64;  // Their product takes far longer than the packing.
  return weight_count_ <= (rows.lowest() >= kManyRows ? kMediumModel : kSmallModel);
}

bool LayerPacker::suits_channels_last(const Node& node) const {
  const auto* pool = node.as<Pool>();
  const auto* conv = node.as<Conv>();
  const auto* transposed = node.as<ConvTranspose>();
  if (pool == nullptr && conv == nullptr && transposed == nullptr) return false;
  const bool pools_levels =
      pool != nullptr && pool->kind == Pool::Kind::kMax && is_byte(node.output());
  if (!(is_fp32_or_fp16(node.output()) || pools_levels) || node.output().rank() > 4 ||
      node.output().rank() < 3)
    return false;
  if (pool != nullptr) return are_modest(pool->pads);
  if (!has_constant_weights(node)) return false;
  if (conv != nullptr)
    return are_modest(conv->pads) &&
           (!is_matrix_in_disguise(node) || packs_matrix_for(pixels_of(node.output())));
  return suits_offsets(*transposed, sublist(node.input(1).constant()->shape(), 2));
}

Value LayerPacker::channels_last_layer(const Node& node, Value x) {
  if (const auto* pool = node.as<Pool>()) return x.builder().add(ChannelsLastPool{*pool}, x);
  if (const auto* conv = node.as<Conv>())
    return add_conv(*conv, x, pixels_of(node.output()), *node.input(1).constant(), bias_of(node));
  return add_conv_transpose(node, x);
}

Value LayerPacker::packed_product(const Node& node, Value x) {
  const auto* matmul = node.as<MatMul>();
  if (node.as<Linear>() == nullptr && (matmul == nullptr || matmul->transpose_a)) return {};
  if (!is_fp32_or_fp16(node.output()) || !has_constant_weights(node) || node.input(1).rank() != 2 ||
      !x.type().is_ranked() || !packs_matrix_for(product(sublist(x.shape(), 0, x.rank() - 1))))
    return {};
  const Constant& weights = *node.input(1).constant();
  PackedLayer layer{weights.shape()[0], weights.shape()[1]};
  layer.is_transposed = matmul != nullptr && !matmul->transpose_b;
  if (layer.is_transposed) std::swap(layer.filters, layer.channels);
  return add_layer(layer, x, weights, bias_of(node));
}

Value LayerPacker::add_layer(const PackedLayer& layer, Value x, const Constant& weights,
                             const Constant* bias) {
  const std::optional<Constant> shift = bias != nullptr ? std::optional(*bias) : std::nullopt;
  const auto [first, last] = packed_.equal_range(weights);
  auto found = std::find_if(first, last, [&](const auto& entry) {
    const PackedLayer& other = entry.second.layer;
    return other.method == layer.method && other.conv.groups == layer.conv.groups &&
           other.is_transposed == layer.is_transposed && entry.second.bias == shift;
  });
  if (found == last)
    found = packed_.emplace(weights, Packed{layer, shift, packed_weights(layer, weights, bias)});
  return x.builder().add(layer, x, x.builder().constant(found->second.weights));
}

Value LayerPacker::add_conv(Conv conv, Value x, const Dim& pixels, const Constant& weights,
                            const Constant* bias) {
  if (takes_in_pads_) x = without_zero_padding(x, conv.pads);
  PackedLayer layer{weights.shape()[0], weights.shape()[1], sublist(weights.shape(), 2), conv};
  if (conv.groups > 1 && layer.channels == 1 && x.dim(-1) == conv.groups) {
    const int64_t copies = layer.filters / conv.groups;
    Ints sources = iota(0, layer.filters);
    for (int64_t& source : sources) source /= copies;
    if (copies > 1) x = gather_in_range(x, x.builder().ints(sources), -1);
    layer.conv.groups = layer.filters;
    layer.method = PackedLayer::Method::kDepthwise;
  } else if (conv.groups == 1 && all_equal(layer.kernel, 1) && all_equal(conv.strides, 1) &&
             all_equal(conv.pads, 0)) {
    layer.kernel.clear();
  } else if (suits_winograd(layer, pixels)) {
    layer.method = PackedLayer::Method::kWinograd;
  }
  return add_layer(layer, x, weights, bias);
}

Value LayerPacker::add_conv_transpose(const Node& node, Value x) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  const Constant& weights = *node.input(1).constant();
  const Ints kernel = sublist(weights.shape(), 2);
  const int64_t filters = weights.shape()[1];
  const int64_t offsets = element_count(op.strides);
  Ints pads = taps_per_offset(kernel, op.strides);
  for (int64_t& pad : pads) --pad;
  std::optional<Constant> bias;
  if (node.input(2))
    bias = strided_copy(bias_of(node)->load(), {offsets, filters}, {0, 1})
               .reshaped({offsets * filters});
  Value y = add_conv({Ints(kernel.size(), 1), op.dilations, chain(pads, pads)}, x,
                     pixels_of(node.input(0)), weights_by_offset(weights, op.strides),
                     bias ? &*bias : nullptr);
  Dims shape = y.shape();
  for (size_t i = 0; i < kernel.size(); ++i) shape[i + 1] = shape[i + 1] * op.strides[i];
  shape.back() = filters;
  if (kernel.size() == 2)
    y = swap_axes(split_axis(y, 3, {op.strides[0], op.strides[1] * filters}), 2, 3);
  y = reshape(y, shape);
  const Ints crops = crops_of(op, kernel);
  if (all_equal(crops, 0)) return y;
  Dims before(shape.size());
  Dims after(shape.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    before[i + 1] = -crops[i];
    after[i + 1] = -crops[kernel.size() + i];
  }
  return pad(y, before, after);
}

}  // namespace pippin
