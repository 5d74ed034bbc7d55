// Before iOS 13 every blob is [sequence, batch, C, H, W]. No layer changes the batch, and most work
// along the channels alone, so other axes are swapped with those for the time being.

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreml/network/write/classic.h"
#include "ir/text.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

constexpr int64_t kRank = 5;
constexpr int64_t kBatchAxis = 1;
constexpr int64_t kChannelAxis = 2;
constexpr int64_t kMostJoinedPieces = 256;
constexpr int64_t kMostSpelledProducts = 1 << 22;

Blob permuted(Emitter& out, const Blob& blob, const Ints& perm) {
  if (perm == iota(0, kRank)) return blob;
  refuse_unless(perm[kBatchAxis] == kBatchAxis, "before ios13 no layer works along the batch axis");
  Ints others;
  for (const int64_t axis : pick(perm, {0, 2, 3, 4}))
    others.push_back(std::max<int64_t>(axis - 1, 0));
  return out.add({"permute", Writer().integers(pb::permute::kAxis, others)}, {blob},
                 pick(blob.shape, perm));
}

/// It is its own inverse.
Blob swap_with_channels(Emitter& out, const Blob& blob, int64_t position) {
  Ints perm = iota(0, kRank);
  std::swap(perm[position], perm[kChannelAxis]);
  return permuted(out, blob, perm);
}

/// A frame for x in which `axis` is not the batch, where there is one.
Frame frame_for_axis(Emitter& out, Value x, int64_t axis) {
  Frame frame = out.frame_of(x);
  if (frame.positions[axis] != kBatchAxis || x.dim(axis) != 1) return frame;
  for (const Frame& other : all_frames(x.rank(), kRank)) {
    if (other.positions[axis] != kBatchAxis && other.embed(x.shape())[kBatchAxis] == 1)
      return other;
  }
  return frame;
}

/// Adds a layer that works along the channels, for one that works along `axis` of the inputs.
Legality emit_along(Emitter& out, Layer layer, const Node& node, int64_t axis, const Dim& length) {
  const auto computed = std::find_if(node.inputs.begin(), node.inputs.end(),
                                     [](Value part) { return part.constant() == nullptr; });
  const Frame frame =
      frame_for_axis(out, computed != node.inputs.end() ? *computed : node.input(0), axis);
  Blobs inputs;
  for (const Value input : node.inputs)
    inputs.push_back(swap_with_channels(out, out.framed(input, frame), frame.positions[axis]));
  Dims shape = inputs.front().shape;
  shape[kChannelAxis] = length;
  out.bind(node.output(), swap_with_channels(out, out.add(std::move(layer), inputs, shape),
                                             frame.positions[axis]));
  return {};
}

Legality write(Emitter& out, const Softmax& op, const Node& node) {
  return emit_along(out, {"softmax"}, node, op.axis, node.output().dim(op.axis));
}
Legality write(Emitter& out, const Concat& op, const Node& node) {
  return emit_along(out, {"concat"}, node, op.axis, node.output().dim(op.axis));
}

Value reduce_each_axis(const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  Value x = node.input(0);
  for (const int64_t axis : op.axes) x = reduce(op.kind, x, {axis}, kKeepDims);
  return op.keep_dims ? x : squeeze(x, op.axes);
}

Legality write(Emitter& out, const Reduce& op, const Node& node) {
  const Layer layer = reduction(op, node.input(0).dtype(), pb::reduce::kC);
  if (op.axes.size() == 1) return emit_along(out, layer, node, op.axes[0], 1);
  if (op.kind == Reduce::Kind::kSumSquare) return Objection{"no layer reduces these axes"};
  return Objection{"no layer reduces these axes", remedy(reduce_each_axis)};
}

Value largest_of_negated(const Node& node) {
  ArgReduce op = *node.as<ArgReduce>();
  op.kind = ArgReduce::Kind::kMax;
  return node.builder().add(op, -cast(node.input(0), DType::kFloat32));
}

Legality write(Emitter& out, const ArgReduce& op, const Node& node) {
  if (op.kind == ArgReduce::Kind::kMin)
    return Objection{"no layer finds the smallest", remedy(largest_of_negated)};
  const Writer parameters = Writer()
                                .integer(pb::reduce::kMode, pb::reduce::kArgmax)
                                .integer(pb::reduce::kAxis, pb::reduce::kC);
  return emit_along(out, {"reduce", parameters}, node, op.axis, 1);
}

Legality write(Emitter& out, const Slice& /*op*/, const Node& node) {
  const std::vector<AxisSlice> parts = forward_slices(node);
  const Frame frame = out.frame_of(node.input(0));
  Blob blob = out.framed(node.input(0), frame);
  for (const AxisSlice& part : parts) {
    const int64_t position = frame.positions[part.axis];
    blob = position >= kChannelAxis
               ? slice_blob(out, blob, position - kRank, part)
               : swap_with_channels(
                     out, slice_blob(out, swap_with_channels(out, blob, position), kChannels, part),
                     position);
  }
  out.bind(node.output(), blob);
  return {};
}

/// Only the axes that are longer than 1 need to move, and they keep to the positions that they
/// fill.
Legality write(Emitter& out, const Transpose& op, const Node& node) {
  const Value x = node.input(0);
  const Frame frame = out.frame_of(x);
  Ints moved = op.perm;
  std::erase_if(moved, [&](int64_t axis) { return x.dim(axis) == 1; });
  const Ints sources = pick(frame.positions, moved);
  const Ints targets = sorted(sources);
  Ints perm = iota(0, kRank);
  for (size_t i = 0; i < targets.size(); ++i) perm[targets[i]] = sources[i];
  out.bind(node.output(), permuted(out, out.framed(x, frame), perm));
  return {};
}

Legality write(Emitter& out, const LayerNorm& op, const Node& node) {
  namespace f = pb::mean_variance_normalize;
  const Value x = node.input(0);
  if (node.inputs.size() > 1 || op.epsilon <= 0) return Objection{"the layer has no weights"};
  const Dims shape = chain(out.leading(x, product(sublist(x.shape(), 0, op.axis))),
                           {product(sublist(x.shape(), op.axis)), 1, 1});
  const Writer parameters = Writer()
                                .boolean(f::kAcrossChannels, true)
                                .boolean(f::kNormalizeVariance, true)
                                .float32(f::kEpsilon, op.epsilon);
  return out.emit({"mvn", parameters}, out.shaped(x, shape), node.output());
}

// What is left is spelled with the layers that there are.

/// Whether broadcasting x to `shape` repeats it a known number of times along each axis.
bool repeats_are_fixed(Value x, const Dims& shape) {
  const Dims own = chain(Dims(shape.size() - x.rank(), 1), x.shape());
  return std::ranges::equal(own, shape, [](const Dim& from, const Dim& to) {
    return from == to || (from.is_static() && to.is_static());
  });
}

Value with_older_arithmetic(const Node& node) {
  using enum Binary::Kind;
  const Binary::Kind kind = node.as<Binary>()->kind;
  const Value x = node.input(0);
  const Value y = node.input(1);
  if (kind == kSub) return x + -y;
  if (kind == kDiv && is_float(x.dtype())) return x * unary(Unary::Kind::kReciprocal, y);
  if (kind == kMin && (x.scalar() || y.scalar())) return -maximum(-x, -y);
  if (kind != kAdd && kind != kMul && kind != kMin && kind != kMax) return {};
  const Dims& shape = node.output().shape();
  if (!repeats_are_fixed(x, shape) || !repeats_are_fixed(y, shape)) return {};
  return binary(kind, expand(x, shape), expand(y, shape));
}

Value sum_of_products(const Node& node) {
  const Dim terms =
      node.output().size() * node.input(0).dim(node.as<MatMul>()->transpose_a ? -2 : -1);
  return terms.highest() <= kMostSpelledProducts ? node.op.decompose(node).front() : Value();
}

Value tile_by_joining(const Node& node) {
  Value x = node.input(0);
  const Ints repeats = node.input(1).ints("the repeats");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim length = x.dim(axis) * repeats[axis];
    for (int64_t count = 1; count < repeats[axis]; count *= 2) x = concat({x, x}, axis);
    x = slice(x, axis, 0, length.value());
  }
  return x;
}

Value pad_by_joining(const Node& node) {
  const Ints amounts = node.input(1).ints("the pads");
  if (node.as<Pad>()->mode != Pad::Mode::kConstant || sorted(amounts).front() < 0)
    return node.op.decompose(node).front();
  Value x = node.input(0);
  const Value fill = node.input(2) ? node.input(2) : node.builder().scalar(0, x.dtype());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Values parts{x};
    for (const int64_t side : {axis, x.rank() + axis}) {
      Dims shape = x.shape();
      shape[axis] = amounts[side];
      if (amounts[side] > 0)
        parts.insert(side == axis ? parts.begin() : parts.end(), expand(fill, shape));
    }
    x = concat(parts, axis);
  }
  return x;
}

Value slice_by_gathering(const Node& node) {
  const Slice& op = *node.as<Slice>();
  Builder& b = node.builder();
  Value x = node.input(0);
  if (sorted(op.steps).front() > 0) return {};
  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    const Value all = arange(b, x.dim(op.axes[i]));
    const Value kept = b.add(Slice{{0}, {op.steps[i]}}, all, slice(node.input(1), 0, i, i + 1),
                             slice(node.input(2), 0, i, i + 1));
    x = gather(x, kept, op.axes[i]);
  }
  return x;
}

/// One slice for each run of neighbours.
Value gather_by_slicing(const Node& node) {
  const Gather& op = *node.as<Gather>();
  const Value x = node.input(0);
  if (op.batch_dims != 0) return {};
  const Ints indices = resolve_axes(node.input(1).ints("the indices"), x.dim(op.axis).value());
  Values pieces;
  for (size_t first = 0, last = 1; first < indices.size(); first = last++) {
    while (last < indices.size() && indices[last] == indices[last - 1] + 1) ++last;
    pieces.push_back(slice(x, op.axis, indices[first], indices[last - 1] + 1));
  }
  refuse_unless(std::ssize(pieces) <= kMostJoinedPieces, "takes {} slices", pieces.size());
  return reshape(concat(pieces, op.axis), node.output().shape());
}

template <class T, Value (*kRewrite)(const Node&)>
Legality spell_out(Emitter& /*out*/, const T& /*op*/, const Node& node) {
  return Objection{fmt::format("before ios13 no layer is like '{}' on {}", print_op(node.op),
                               node.input(0).type()),
                   remedy(kRewrite)};
}

Lowerings own_lowerings() {
  return {
      lowering<Softmax, write>(),
      lowering<Concat, write>(),
      lowering<Reduce, write>(),
      lowering<ArgReduce, write>(),
      lowering<Slice, write>(),
      lowering<Transpose, write>(),
      lowering<LayerNorm, write>(),
      lowering<Binary, spell_out<Binary, with_older_arithmetic>>(),
      lowering<MatMul, spell_out<MatMul, sum_of_products>>(),
      lowering<Tile, spell_out<Tile, tile_by_joining>>(),
      lowering<Pad, spell_out<Pad, pad_by_joining>>(),
      lowering<Slice, spell_out<Slice, slice_by_gathering>>(),
      lowering<Gather, spell_out<Gather, gather_by_slicing>>(),
  };
}

class Rank5Emitter : public Emitter {
 public:
  using Emitter::Emitter;

  /// Arithmetic on sizes has no layers. It needs none if it only tells a layer what that knows.
  Legality write(const Node& node) override {
    const Contents& known = node.output().data().contents;
    return !known.empty() && !contains(known, std::nullopt) ? Legality() : Emitter::write(node);
  }

  Frame usual_frame(const Dims& shape, Value peer) override {
    static const std::vector<Ints> usual{{}, {2}, {1, 2}, {2, 3, 4}, {1, 2, 3, 4}, {0, 1, 2, 3, 4}};
    const Frame first{usual.at(shape.size()), kRank};
    const Dim batch = batch_of(peer, first.embed(shape)[kBatchAxis]);
    for (const Frame& frame : chain({first}, all_frames(std::ssize(shape), kRank))) {
      if (frame.embed(shape)[kBatchAxis] == batch) return frame;
    }
    return first;
  }

  Dims leading(Value x, const Dim& count) override {
    const Dim batch = batch_of(x, count);
    refuse_unless(floor_div(count, batch) * batch == count,
                  "before ios13 no layer works along the batch axis");
    return {floor_div(count, batch), batch};
  }

 private:
  /// Of a value that is in no blob yet, only a free size need be the batch.
  Dim batch_of(Value x, const Dim& candidate) const {
    if (const Blob* blob = find(x)) return blob->shape[kBatchAxis];
    return candidate.is_static() ? 1 : candidate;
  }

  const Lowerings& lowerings() const override {
    static const Lowerings all =
        chain(chain(classic_arithmetic(), classic_learned(), classic_shapes()), own_lowerings());
    return all;
  }

  Blob reshaped(const Blob& blob, const Dims& shape) override {
    // A trial does not know where the batch lies.
    refuse_unless(
        shape.size() == kRank && (is_trial() || shape[kBatchAxis] == blob.shape[kBatchAxis]),
        "before ios13 no layer changes the batch, as from {} to {}; {} may put that axis elsewhere",
        blob.shape, shape, Option{"axes"});
    const bool keeps_sequence = shape[0] == blob.shape[0];
    refuse_unless(
        keeps_sequence || is_trial() || shape[kBatchAxis] == 1,
        "before ios13 no layer reshapes {} to {} around a batch; {} may put that axis elsewhere",
        blob.shape, shape, Option{"axes"});
    if (keeps_sequence && all_equal(sublist(shape, 3), 1)) return add({"flatten"}, {blob}, shape);
    const Dims target = pick(shape, keeps_sequence ? Ints{2, 3, 4} : Ints{0, 2, 3, 4});
    refuse_unless(is_static(target), "before ios13 no layer reshapes {} to {}", blob.shape, shape);
    return add({"reshape", Writer().integers(pb::reshape::kTargetShape, to_ints(target))}, {blob},
               shape);
  }

  Blob loaded(const Writer& data, const Shape& shape) override {
    const Shape stored{shape[0] * shape[1] * shape[2], shape[3], shape[4]};
    const Layer layer{"loadConstant", Writer()
                                          .integers(pb::load_constant::kShape, stored)
                                          .message(pb::load_constant::kData, data)};
    const Blob blob = add(layer, {}, to_dims(chain({1, 1}, stored)));
    return blob.shape == to_dims(shape) ? blob : reshaped(blob, to_dims(shape));
  }
};

}  // namespace

std::unique_ptr<Emitter> rank5_emitter(const Emitter::Settings& settings) {
  return std::make_unique<Rank5Emitter>(settings);
}

}  // namespace pippin::coreml::nn
