// Attention, rotary embeddings and RMS norms, which ONNX has from opset 23.
#include "ops/transformer.h"

#include "formats/onnx/write/spellers.h"

namespace pippin::onnx {
namespace {

Spelled spell(Spelling& s, const RmsNorm& op, const Node& n) {
  const Value x = n.input(0);
  const Attributes attributes{{"epsilon", op.epsilon}};
  if (n.input(1)) return s.call("RMSNormalization", operands_of(n), attributes);
  return s.call("RMSNormalization", {x, Tensor::of({1}, Ints{1}).cast(x.dtype())}, attributes);
}

/// The size of one axis, as a vector.
Term length(Spelling& s, Value x, int64_t axis) {
  if (x.dim(axis).is_static()) return Tensor::vector(Ints{x.dim(axis).value()});
  return s.call("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

/// x, broadcast along the axes that ONNX's op does not broadcast by itself.
Term spread(Spelling& s, Value x, const Terms& lengths) {
  return s.call("Expand", {x, s.call("Concat", lengths, {{"axis", 0}})});
}

Spelled spell(Spelling& s, const Attention& op, const Node& n) {
  const Value queries = n.input(0);
  const Value keys = n.input(1);
  if (s.version() < 23) return needs_opset(23, "Attention");
  if (queries.rank() != 4 || op.scale < 0)
    return Objection{"Attention takes a batch of heads, and a positive scale"};
  if (n.input(4)) return Objection{"Attention has no offset", with_reach_in_mask};
  if (op.has_window() && s.version() < 25) return needs_opset(25, "a window", with_reach_in_mask);

  Attributes attributes;
  if (op.causal) attributes.push_back({"is_causal", 1});
  if (op.window_before >= 0) attributes.push_back({"left_window_size", op.window_before});
  if (op.window_after >= 0) attributes.push_back({"right_window_size", op.window_after});
  if (op.scale != 0) attributes.push_back({"scale", op.scale});
  if (op.cap > 0) attributes.push_back({"softcap", op.cap});
  Terms inputs = operands_of(n);
  const Value mask = n.input(3);
  if (mask && (mask.rank() < 2 || mask.dim(-2) != queries.dim(2) || mask.dim(-1) != keys.dim(2)))
    inputs[3] = spread(s, mask, {length(s, queries, 2), length(s, keys, 2)});
  return s.call("Attention", inputs, attributes);
}

Spelled spell(Spelling& s, const Rotary& op, const Node& n) {
  const Value x = n.input(0);
  const Dim width = n.input(1).dim(-1) * 2;
  if (!width.is_static()) return Objection{"RotaryEmbedding turns a fixed number of pairs"};
  Attributes attributes;
  if (op.interleaved) attributes.push_back({"interleaved", 1});
  if (width != x.dim(3)) attributes.push_back({"rotary_embedding_dim", width.value()});
  Terms inputs = operands_of(n);
  const Dims indices{x.dim(0), x.dim(2)};
  if (const Value rows = n.input(3)) {
    if (rows.shape() != indices) inputs[3] = spread(s, rows, {length(s, x, 0), length(s, x, 2)});
    inputs[3] = converted(s, inputs[3], rows.dtype(), DType::kInt64);
  } else if (n.input(1).shape() != chain(indices, {n.input(1).dim(-1)})) {
    const Terms lengths{length(s, x, 0), length(s, x, 2), Tensor::vector(Ints{1})};
    for (const size_t table : {1, 2}) inputs[table] = spread(s, n.input(table), lengths);
  }
  return s.call("RotaryEmbedding", inputs, attributes);
}

}  // namespace

Spellers transformer_spellers() {
  return {speller<RmsNorm, spell>(), speller<Attention, spell>(), speller<Rotary, spell>()};
}

}  // namespace pippin::onnx
