// Matrix products, windows and resampling.
#include <cmath>

#include "base/lists.h"
#include "formats/coreai/write/remedies.h"
#include "formats/coreai/write/table.h"
#include "ops/conv.h"
#include "ops/image.h"
#include "ops/linear.h"

namespace pippin::coreai {
namespace {

using enum DType;

/// Of a constant that is needed in no other form, the transpose is stored.
Val with_last_axes_swapped(Emitter& e, Value x) {
  if (x.constant() != nullptr && x.rank() == 2 && !e.program().untransposed.contains(*x.constant()))
    return e.constant(x.constant()->transposed());
  Ints perm = iota(0, x.rank());
  std::swap(perm[x.rank() - 2], perm[x.rank() - 1]);
  const Val given = e[x];
  return e.primitive("transpose", {given, e.u32(perm)},
                     given->tensor.with_shape(pick(given->tensor.shape, perm)));
}

bool is_read_transposed(const Node& n, size_t input) {
  if (const auto* op = n.as<MatMul>()) return input == 0 ? op->transpose_a : op->transpose_b;
  return n.as<Linear>() != nullptr && input == 1;
}

Vals write(Emitter& e, const MatMul& op, const Node& n) {
  const Val a = op.transpose_a ? with_last_axes_swapped(e, n.input(0)) : e[n.input(0)];
  const Val b = op.transpose_b ? with_last_axes_swapped(e, n.input(1)) : e[n.input(1)];
  return {batch_matmul(e, a, b)};
}

Legality check(const Linear& /*op*/, const Node& n) {
  return n.input(0).rank() >= 2 ? Legality() : Objection{"Core AI multiplies only matrices"};
}

Vals write(Emitter& e, const Linear& /*op*/, const Node& n) {
  const Val x = e[n.input(0)];
  const Val product = batch_matmul(e, x, with_last_axes_swapped(e, n.input(1)));
  if (!n.input(2)) return {product};
  if (n.output().size().lowest() > 0 || n.output().type().is_static())
    return {arithmetic(e, "add", product, e[n.input(2)])};
  // Apple's runtime aborts on finding what a size of 0 and one of 1 broadcast to.
  const Val bias =
      e.primitive("broadcast_to", {e[n.input(2)], e.shape_of(product)}, product->tensor);
  return {e.primitive("add", {product, bias}, product->tensor)};
}

Legality check_window(const Node& n) {
  const int64_t spatial = n.input(0).rank() - 2;
  if (spatial == 1) return Objection{"Core AI's windows have two axes or three", in_two_dimensions};
  if (spatial > 3) return Objection{"Core AI's windows have two axes or three"};
  if (n.input(2)) return Objection{"Core AI's convolutions have no bias", bias_added_afterwards};
  return {};
}

Legality check_unpadded(const Node& n, const Ints& pads) {
  if (Legality verdict = check_window(n)) return verdict;
  return all_equal(pads, 0) ? Legality()
                            : Objection{"Core AI's windows do not pad", padded_beforehand};
}

Legality check(const Conv& op, const Node& n) { return check_unpadded(n, op.pads); }

Vals write(Emitter& e, const Conv& op, const Node& n) {
  const Vals operands{e[n.input(0)], e[n.input(1)], e.u32(op.strides), e.u32(op.dilations),
                      e.scalar(static_cast<double>(op.groups), kUInt32)};
  return {e.primitive(fmt::format("conv{}d", op.strides.size()), operands, type_of(n.output()))};
}

Legality check(const ConvTranspose& op, const Node& n) {
  if (Legality verdict = check_window(n)) return verdict;
  const Ints before = sublist(op.pads, 0, std::ssize(op.strides));
  if (op.pads == chain(before, before) && sorted(before).front() >= 0) return {};
  return Objection{"Core AI's conv_transpose crops both sides alike"};
}

Vals write(Emitter& e, const ConvTranspose& op, const Node& n) {
  const int64_t spatial = std::ssize(op.strides);
  const Vals operands{e[n.input(0)],
                      e[n.input(1)],
                      e.u32(op.strides),
                      e.u32(sublist(op.pads, 0, spatial)),
                      e.u32(op.dilations),
                      /*output padding=*/e.u32(Ints(spatial, 0)),
                      e.scalar(static_cast<double>(op.groups), kUInt32)};
  return {e.primitive(fmt::format("conv_transpose{}d", spatial), operands, type_of(n.output()))};
}

Legality check(const Pool& op, const Node& n) {
  if (op.kind == Pool::Kind::kAverage && !is_float(n.input(0).dtype()))
    return Objection{"Core AI averages only floats"};
  return check_unpadded(n, op.pads);
}

Vals write(Emitter& e, const Pool& op, const Node& n) {
  const size_t spatial = op.kernel.size();
  const TensorType result = type_of(n.output());
  const Vals window{e[n.input(0)], e.u32(op.kernel), e.u32(op.strides), e.u32(op.dilations)};
  if (op.kind == Pool::Kind::kMax) {
    const Vals operands = chain(window, {/*ceil mode=*/e.flag(false)});
    return {e.primitive(fmt::format("max_pool_{}d", spatial), operands, result)};
  }
  const Val sums = e.primitive(fmt::format("sum_pool_{}d", spatial), window, result);
  const auto count = static_cast<double>(element_count(op.kernel));
  return {arithmetic(e, "divide", sums, e.scalar(count, result.dtype()))};
}

/// Position i of the result is taken from (i + 0.5 - offset) / scale - 0.5.
struct Sampling {
  std::vector<float> scales;
  std::vector<float> offsets;
};

/// Core AI's nearest sends ties to the even side, so it is used only where there are none.
bool repeats_each_position(const Resize& op, double scale) {
  using enum Resize::Grid;
  if (scale != std::floor(scale)) return false;
  if (op.rounding == Resize::Rounding::kFloor)
    return op.grid == kAsymmetric || op.grid == kHalfPixelUnshifted;
  return op.rounding != Resize::Rounding::kCeil && op.grid <= kPytorchHalfPixel;
}

/// Where the sizes are not fixed, only a whole number will do.
std::optional<double> ratio_of(const Dim& out, const Dim& in) {
  if (out.is_static() && in.is_static())
    return static_cast<double>(out.value()) / static_cast<double>(in.value());
  constexpr int64_t kLargestFactor = 32;
  for (const int64_t factor : iota(1, kLargestFactor + 1)) {
    if (in * factor == out) return factor;
  }
  return std::nullopt;
}

std::optional<Sampling> sampling_of(const Resize& op, const Node& n) {
  using enum Resize::Grid;
  const Value x = n.input(0);
  if (op.mode == Resize::Mode::kCubic || op.antialias || op.grid == kCrop) return std::nullopt;
  if (x.rank() != 4 || !is_float(x.dtype()) || x.size() == 0) return std::nullopt;
  if (n.input(2) && n.input(2).constant() == nullptr) return std::nullopt;
  Sampling sampling{std::vector<float>(4, 1), std::vector<float>(4, 0)};
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    const Dim& in = x.dim(axis);
    const Dim& out = n.output().dim(axis);
    double scale = ratio_of(out, in).value_or(0);
    if (scale == 0 || (scale != 1 && (axis < 2 || out == 1))) return std::nullopt;
    if (n.input(2) && n.input(2).tensor("scales").to_doubles()[i] != scale) return std::nullopt;
    if (op.mode == Resize::Mode::kNearest) {
      if (!repeats_each_position(op, scale)) return std::nullopt;
    } else if (op.grid == kAlignCorners || op.grid == kAsymmetric) {
      if (op.grid == kAlignCorners && in != 1) scale = ratio_of(out - 1, in - 1).value_or(0);
      sampling.offsets[axis] = static_cast<float>(0.5 - 0.5 * scale);
    }
    if (scale == 0 || (op.mode == Resize::Mode::kLinear && op.grid == kHalfPixelUnshifted))
      return std::nullopt;
    sampling.scales[axis] = static_cast<float>(scale);
  }
  return sampling;
}

/// The result's sizes: those that are fixed, and otherwise multiples of the input's.
Val resized_shape(Emitter& e, const Node& n) {
  const TensorType result = type_of(n.output());
  if (result.is_static()) return e.i32(result.shape);
  Ints factors;
  Ints fixed;
  for (const int64_t axis : iota(0, result.rank())) {
    const Dim& size = n.output().dim(axis);
    const double ratio = ratio_of(size, n.input(0).dim(axis)).value_or(0);
    factors.push_back(size.is_static() ? 0 : static_cast<int64_t>(ratio));
    fixed.push_back(size.is_static() ? size.value() : 0);
  }
  const Val sizes = e.cast(e.shape_of(e[n.input(0)]), kInt32);
  const Val scaled = arithmetic(e, "mul", sizes, e.i32(factors));
  return arithmetic(e, "add", scaled, e.i32(fixed));
}

Legality check(const Resize& op, const Node& n) {
  return sampling_of(op, n) ? Legality() : Objection{"Core AI's interpolate cannot sample so"};
}

Vals write(Emitter& e, const Resize& op, const Node& n) {
  const Sampling sampling = sampling_of(op, n).value_or(Sampling());
  const TensorType result = type_of(n.output());
  const Vals operands{e[n.input(0)], resized_shape(e, n),
                      e.constant(Tensor::vector(sampling.scales)),
                      e.constant(Tensor::vector(sampling.offsets))};
  const Interpolation mode =
      op.mode == Resize::Mode::kLinear ? Interpolation::kLinear : Interpolation::kNearest;
  return {e.primitive("interpolate", operands, result,
                      e.program().mode(AttributeCode::kInterpolation, mode))};
}

constexpr std::array kLayerTable{
    lowering<MatMul, write>(kFloats | DTypeSet{kInt64}),
    lowering<Linear, write, check>(kFloats | DTypeSet{kInt64}),
    lowering<Conv, write, check>(kFloats),
    lowering<ConvTranspose, write, check>(kFloats),
    lowering<Pool, write, check>(kNumbers),
    lowering<Resize, write, check>(kPlain),
};

}  // namespace

void note_untransposed_weights(const Graph& graph, Program& program) {
  for_each_node(graph, [&](const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value x = node.inputs[i];
      if (x && x.constant() != nullptr && x.rank() == 2 && !is_read_transposed(node, i))
        program.untransposed.insert(*x.constant());
    }
  });
}

std::span<const Lowering> layer_lowerings() { return kLayerTable; }

}  // namespace pippin::coreai
