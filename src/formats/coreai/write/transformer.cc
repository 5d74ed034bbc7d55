// Attention and rotary embeddings, as composites.
#include "ops/transformer.h"

#include <cmath>

#include "base/lists.h"
#include "formats/coreai/write/graphs.h"
#include "formats/coreai/write/remedies.h"
#include "formats/coreai/write/table.h"
#include "ops/shape.h"

namespace pippin::coreai {
namespace {

constexpr int64_t kHeads = 1;
constexpr int64_t kDepth = 3;

/// x[start:end:step] along an axis whose size is fixed.
Val part(Code& c, Val x, int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
  const auto list = [&](int64_t own, int64_t others) {
    Ints numbers(x->tensor.rank(), others);
    numbers[axis] = own;
    return c.i32(numbers);
  };
  TensorType result = x->tensor;
  result.shape[axis] = (end - start + step - 1) / step;
  return c.primitive("slice", {x, list(start, 0), list(end, INT32_MAX), list(step, 1)}, result);
}

/// Along an axis whose sizes are fixed.
Val joined(Code& c, const Vals& parts, int64_t axis) {
  TensorType result = parts.front()->tensor;
  result.shape[axis] = 0;
  for (const Val x : parts) result.shape[axis] += x->tensor.shape[axis];
  return c.primitive("concat", chain({c.axis(axis)}, parts), result);
}

Val with_new_axis(Code& c, Val x, int64_t axis) {
  Ints shape = x->tensor.shape;
  shape.insert(shape.begin() + axis, 1);
  return c.primitive("expand_dims", {x, c.i32({axis})}, x->tensor.with_shape(shape));
}

/// Keys or values, with each head repeated for the queries that share it.
Val for_each_query(Code& c, Val x, int64_t query_heads) {
  const int64_t heads = x->tensor.shape[kHeads];
  if (heads == query_heads || heads == 1) return x;
  Vals copies;
  for (const int64_t head : iota(0, heads))
    copies.insert(copies.end(), query_heads / heads, part(c, x, kHeads, head, head + 1));
  return joined(c, copies, kHeads);
}

Val masked(Code& c, Val scores, Val mask) {
  if (mask->tensor.dtype() != DType::kBool) return arithmetic(c, "add", scores, mask);
  // Apple advises this in place of an infinity for the Neural Engine.
  constexpr double kHiddenInHalf = -40000;
  const DType dtype = scores->tensor.dtype();
  const double hidden = dtype == DType::kFloat16 ? kHiddenInHalf : lowest_value(dtype);
  return where(c, mask, scores, c.scalar(hidden, dtype));
}

Val attend(Code& c, const Vals& in, float scale) {
  const TensorType& queries = in[0]->tensor;
  const Val keys = for_each_query(c, in[1], queries.shape[kHeads]);
  const Val values = for_each_query(c, in[2], queries.shape[kHeads]);
  const Val scaled = arithmetic(c, "mul", in[0], c.scalar(scale, queries.dtype()));
  const Ints perm{0, 1, 3, 2};
  const Val columns = c.primitive("transpose", {keys, c.u32(perm)},
                                  queries.with_shape(pick(keys->tensor.shape, perm)));
  const Val scores = batch_matmul(c, scaled, columns);
  return batch_matmul(c, softmax(c, in.size() > 3 ? masked(c, scores, in[3]) : scores, 3), values);
}

// Like Apple's converter for PyTorch's attention, it leaves causality to the mask.
Legality check(const Attention& op, const Node& n) {
  const Value queries = n.input(0);
  const Dims fixed{queries.dim(-1), queries.dim(-3), n.input(1).dim(-3)};
  if (op.cap > 0 || queries.rank() > 4 || !is_static(fixed))
    return Objection{"the composite takes a fixed number of heads of fixed depth, and no cap"};
  if (op.causal || op.has_window() || n.input(4))
    return Objection{"the composite is given a mask", with_reach_in_mask};
  if (op.zeroes_blind)
    return Objection{"the composite has no zeros for a blind query", blind_zeroed_afterwards};
  if (queries.rank() < 4) return Objection{"the composite takes a batch", as_batch_of_one};
  return {};
}

Vals write(Emitter& e, const Attention& op, const Node& n) {
  Program& p = e.program();
  const auto depth = static_cast<double>(n.input(0).dim(-1).value());
  const auto scale = static_cast<float>(op.scale != 0 ? op.scale : 1 / std::sqrt(depth));
  Composite composite{"scaled_dot_product_attention",
                      {"query", "key", "value"},
                      {{"is_causal", p.integer(1, true, 0)},
                       {"scale", p.real(scale)},
                       {"window_size", p.integer(64, true, 0)}},
                      [scale](Code& c, const Vals& in) { return attend(c, in, scale); }};
  Vals inputs{e[n.input(0)], e[n.input(1)], e[n.input(2)]};
  if (n.input(3)) {
    composite.inputs.emplace_back("attn_mask");
    inputs.push_back(e[n.input(3)]);
  }
  return {invoke(e, composite, inputs)};
}

/// From the input, the cosines and the sines.
Val rotate(Code& c, const Vals& in, bool interleaved) {
  const int64_t pairs = in[1]->tensor.shape.back();
  const int64_t width = 2 * pairs;
  const int64_t depth = in[0]->tensor.shape[kDepth];
  const Val u =
      interleaved ? part(c, in[0], kDepth, 0, width, 2) : part(c, in[0], kDepth, 0, pairs);
  const Val v =
      interleaved ? part(c, in[0], kDepth, 1, width, 2) : part(c, in[0], kDepth, pairs, width);
  const Vals terms{arithmetic(c, "mul", u, in[1]), arithmetic(c, "mul", v, in[2]),
                   arithmetic(c, "mul", u, in[2]), arithmetic(c, "mul", v, in[1])};
  Vals parts{arithmetic(c, "sub", terms[0], terms[1]), arithmetic(c, "add", terms[2], terms[3])};
  if (interleaved) {
    const Val zipped = joined(c, {with_new_axis(c, parts[0], 4), with_new_axis(c, parts[1], 4)}, 4);
    const Val head = part(c, in[0], kDepth, 0, width);
    parts = {c.primitive("reshape", {zipped, c.shape_of(head)}, head->tensor)};
  }
  if (width < depth) parts.push_back(part(c, in[0], kDepth, width, depth));
  return parts.size() == 1 ? parts.front() : joined(c, parts, kDepth);
}

Legality check(const Rotary& /*op*/, const Node& n) {
  if (!is_static(Dims{n.input(0).dim(-1), n.input(1).dim(-1)}))
    return Objection{"the composite takes heads of fixed depth"};
  return n.input(3) ? Objection{"the composite takes no rows", rows_picked_beforehand} : Legality();
}

Vals write(Emitter& e, const Rotary& op, const Node& n) {
  Program& p = e.program();
  // The base and the scale are always declared, though tables take their place.
  Composite composite{"rope",
                      {"input", "cos", "sin"},
                      {{"base", p.real(10000)},
                       {"interleaved", p.integer(1, true, op.interleaved ? 1 : 0)},
                       {"scale", p.real(1)}},
                      [&](Code& c, const Vals& in) { return rotate(c, in, op.interleaved); }};
  const int64_t width = 2 * n.input(1).dim(-1).value();
  if (n.input(0).dim(-1) != width) composite.attributes["dims"] = p.integer(64, true, width);
  const auto for_heads = [&](Value table) {
    const auto* squeeze = table.produced_by<Squeeze>();
    if (squeeze != nullptr && squeeze->axes == Ints{kHeads} && table.rank() == 3)
      return e[table.operand(0)];
    if (table.rank() != 3) return e[table];
    const Constant* fixed = table.constant();
    if (fixed == nullptr) return with_new_axis(e, e[table], kHeads);
    // Apple's tools would fold the new axis of a constant.
    Shape shape = fixed->shape();
    shape.insert(shape.begin() + kHeads, 1);
    return e.constant(fixed->reshaped(shape));
  };
  return {invoke(e, composite, {e[n.input(0)], for_heads(n.input(1)), for_heads(n.input(2))})};
}

constexpr std::array kTransformerTable{
    lowering<Attention, write, check>(kFloats),
    lowering<Rotary, write, check>(kFloats),
};

}  // namespace

std::span<const Lowering> transformer_lowerings() { return kTransformerTable; }

}  // namespace pippin::coreai
