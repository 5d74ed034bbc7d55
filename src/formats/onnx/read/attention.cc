// Attention and rotary embeddings, of the standard and of onnxruntime. Within this file, queries,
// keys and values are [batch, heads, positions, size].
#include <cmath>

#include "formats/onnx/read/table.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"

namespace pippin::onnx {
namespace {

/// From [batch, positions, heads * size].
Value split_heads(Value x, int64_t heads) {
  require_rank(x, 3, "its input");
  return swap_axes(split_axis(x, 2, {heads, floor_div(x.dim(2), heads)}), 1, 2);
}

Value merge_heads(Value x) { return merge_axes(swap_axes(x, 1, 2), 2, 4); }

Value after_past(Value past, Value now) { return past ? concat({past, now}, 2) : now; }

double scale_of(OnnxNode& n, Value queries) {
  const double given = n.real("scale", 0);
  const Dim& depth = queries.dim(3);
  return given == 0 && depth.is_static() ? 1 / std::sqrt(static_cast<double>(depth.value()))
                                         : given;
}

/// Where the first new query stands. Null for the first position.
Value length_of(Value past) { return past ? size_value(past.builder(), past.dim(2)) : past; }

Value within_lengths(Value keys, Value lengths) {
  return less(arange(keys.builder(), keys.dim(2)), along(cast(lengths, DType::kInt64), 0, 4));
}

/// From opset 24, keys beyond the end of a short mask are hidden.
Value standard_mask(OnnxNode& n, Value keys) {
  if (!n[3]) return {};
  const bool is_bool = n[3].dtype() == DType::kBool;
  const Value mask = is_bool ? n[3] : cast(n[3], keys.dtype());
  const Dim missing = n.opset() < 24 ? 0 : keys.dim(2) - mask.dim(-1);
  return pad_axis(mask, -1, 0, missing, n.builder().scalar(is_bool ? 0 : -INFINITY, mask.dtype()));
}

Results attention(OnnxNode& n) {
  Builder& b = n.builder();
  n.ignore({"softmax_precision"});  // Softmax is computed in at least fp32.
  const bool merged = n[0].rank() == 3;
  if (!merged) n.ignore({"q_num_heads", "kv_num_heads"});
  const auto heads = [&](size_t input, const char* count) {
    return merged ? split_heads(n[input], n.integer(count)) : n[input];
  };
  const Value queries = heads(0, "q_num_heads");
  const Value keys = after_past(n[4], heads(1, "kv_num_heads"));
  const Value values = after_past(n[5], heads(2, "kv_num_heads"));
  require_rank(queries, 4, "queries");

  Value mask = standard_mask(n, keys);
  Value offset = length_of(n[4]);
  if (const Value lengths = n[6]) {
    require(!n[4], "nonpad_kv_seqlen cannot go with a past");
    mask = hide_keys(mask, within_lengths(keys, lengths));
    offset = along(cast(lengths, DType::kInt64), 0, 4) - size_value(b, queries.dim(2));
  }
  Attention op{.scale = scale_of(n, queries),
               .cap = n.real("softcap", 0),
               .causal = n.flag("is_causal"),
               .window_before = n.integer("left_window_size", -1),
               .window_after = n.integer("right_window_size", -1)};
  op.zeroes_blind = mask || op.window_before >= 0;
  if (!op.causal && !op.has_window()) offset = {};

  const auto shaped = [&](Value y) { return merged ? merge_heads(y) : y; };
  const Value like_queries = cast(values, queries.dtype());
  const int64_t stage = n.integer("qk_matmul_output_mode", 0);
  if (!n.wants(3))
    return {shaped(b.add(op, queries, keys, like_queries, mask, offset)), keys, values};
  const Attention::Stages at = op.stages(queries, keys, like_queries, mask, offset);
  return {shaped(at.result), keys, values,
          pick(Values{at.scores, at.capped, at.masked, at.weights}, {stage}).front()};
}

Results flex_attention(OnnxNode& n) {
  require_rank(n[0], 4, "queries");
  const DType precision = n.dtype("softmax_precision", widened(n[0]).dtype());
  const Attention op{.scale = scale_of(n, n[0])};
  if (!n.has("score_mod") && !n.has("prob_mod")) return n.builder().add(op, n[0], n[1], n[2]);
  const auto modified = [&](std::string_view name, Value x) {
    return n.has(name) ? sublist(n.subgraph(name, {x}), 0, 1).front() : x;
  };
  const Value scores = cast(op.stages(n[0], n[1], n[2], {}, {}).scores, precision);
  const Value weights = modified("prob_mod", softmax(modified("score_mod", scores), 3));
  const Value values = repeat_each(n[2], 1, floor_div(n[0].dim(1), n[2].dim(1)));
  return cast(matmul(weights, cast(values, precision)), n[0].dtype());
}

/// `positions` is null if the tables have a row for each position already.
Value rotate_input(OnnxNode& n, Value cosines, Value sines, Value positions) {
  const Value x = n[0];
  const int64_t rotated = n.integer("rotary_embedding_dim", 0);
  const Rotary op{n.flag("interleaved")};
  const auto used = [&](Value table) {
    return rotated > 0 ? slice(table, -1, 0, rotated / 2) : table;
  };
  const auto rotate = [&](Value heads) {
    return n.builder().add(op, heads, used(cosines), used(sines), positions);
  };
  int64_t heads = n.integer("num_heads", 0);
  if (x.rank() == 4) return rotate(x);
  if (heads == 0) heads = floor_div(x.dim(2), cosines.dim(-1) * 2).value();
  return merge_heads(rotate(split_heads(x, heads)));
}

Results rotary_embedding(OnnxNode& n) { return rotate_input(n, n[1], n[2], n[3]); }

Results fused_rotary_embedding(OnnxNode& n) {
  refuse_unless(n.real("scale", 1) == 1 && !n.flag("is_packed_batching"),
                "scale and packed batches are not supported");
  // A single position is that of the first token.
  const Value positions = n[1].rank() == 2 ? n[1] : n.scalar(1) + arange(n.builder(), n[0].dim(-2));
  return rotate_input(n, n[2], n[3], positions);
}

/// Each pair is turned by one of three positions: in time, in height or in width.
Results multimodal_rotary_embedding(OnnxNode& n) {
  refuse_unless(n.integer("is_packed_batching", 0) == 0 && n.real("scale", 1) == 1,
                "packed batches and a scale are not supported");
  require_rank(n[1], 3, "positions");
  const Ints sections = n.ints("mrope_section");
  require(sections.size() == 3, "mrope_section needs three entries");
  const bool takes_turns = n.flag("mrope_layout");
  Ints streams;
  for (const int64_t pair : iota(0, n[2].dim(-1).value())) {
    const int64_t in_turn = pair < 3 * sections[pair % 3] ? pair % 3 : 0;
    const int64_t in_runs = pair < sections[0] ? 0 : pair - sections[0] < sections[1] ? 1 : 2;
    streams.push_back(takes_turns ? in_turn : in_runs);
  }
  const Value stream = n.builder().ints(streams);
  const auto rows = [&](Value table) {
    const auto by = [&](int64_t index) { return gather_in_range(table, take(n[1], 0, index), 0); };
    return select(equal(stream, 0), by(0), select(equal(stream, 1), by(1), by(2)));
  };
  return rotate_input(n, rows(n[2]), rows(n[3]), {});
}

/// onnxruntime's masks: lengths, ends followed by starts, or ones and zeros of rank 2 or 3.
Value visible_keys(Value mask, Value keys) {
  if (mask.rank() == 2) return unsqueeze(greater(mask, 0), {1, 2});
  if (mask.rank() == 3) return unsqueeze(greater(mask, 0), {1});
  refuse_unless(mask.rank() == 1, "a mask {} is not supported", mask.type());
  if (mask.dim(0) != keys.dim(0) * 2) {
    require_shape(mask, {keys.dim(0)}, "a mask");
    return within_lengths(keys, mask);
  }
  const Values bounds = split_evenly(mask, 0, 2);
  return within_lengths(keys, bounds[0]) & ~within_lengths(keys, bounds[1]);
}

/// `bias`, which may be null, with a penalty on the keys that one of onnxruntime's masks hides.
Value with_mask(OnnxNode& n, Value bias, Value mask, Value keys) {
  const double hidden = n.real("mask_filter_value", -10000);
  if (!mask) return bias;
  const Value zero = n.builder().scalar(0, keys.dtype());
  return add_if_given(select(visible_keys(mask, keys), zero, hidden), bias);
}

/// `past` is the keys that came before, or null.
Value masked_attention(OnnxNode& n, Value queries, Value keys, Value values, Value past, Value mask,
                       Value bias) {
  Builder& b = n.builder();
  const Attention op{.scale = scale_of(n, queries), .causal = n.flag("unidirectional")};
  Value offset = op.causal ? length_of(past) : Value();
  const bool attends_to_itself = keys.dim(2) == queries.dim(2) + (past ? past.dim(2) : 0);
  if (op.causal && !attends_to_itself) {
    // onnxruntime shows the last query every key.
    const Value is_last = equal(arange(b, queries.dim(2)), size_value(b, queries.dim(2) - 1));
    offset = add_if_given(unsqueeze(select(is_last, size_value(b, keys.dim(2)), 0), {1}), offset);
  }
  return merge_heads(b.add(op, queries, keys, values, with_mask(n, bias, mask, keys), offset));
}

Results fused_attention(OnnxNode& n) {
  return packed_attention(n, add_if_given(matmul(n[0], n[1]), n[2]), n[3], n[4], n[5]);
}

/// The queries, keys and values in the first three inputs, however they are packed.
Values unpacked_heads(OnnxNode& n, Value bias) {
  const int64_t heads = n.integer("num_heads");
  Values parts{n[0], n[1], n[2]};
  // [batch, positions, heads, parts, size]
  const auto part_of = [](Value packed, int64_t i) { return merge_axes(take(packed, 3, i), 2, 4); };
  if (n[0].rank() == 5) {
    parts = {part_of(n[0], 0), part_of(n[0], 1), part_of(n[0], 2)};
  } else if (!n[1]) {
    parts = split_evenly(n[0], 2, 3);
  } else if (n[1].rank() == 5) {
    parts = {n[0], part_of(n[1], 0), part_of(n[1], 1)};
  }
  require(static_cast<bool>(parts[2]), "the values are missing");
  const Dim hidden = parts[0].dim(2);
  const Values biases =
      bias ? split(bias, 0, {hidden, hidden, bias.dim(0) - hidden * 2}) : Values(3);
  for (size_t i = 0; i < 3; ++i) {
    if (parts[i].rank() == 3) parts[i] = split_heads(add_if_given(parts[i], biases[i]), heads);
  }
  return parts;
}

/// The cache, with `now` in place of its entries from position `first` on.
Value written_at(Value cache, Value now, Value first) {
  Builder& b = cache.builder();
  require_rank(cache, 4, "a cache");
  const Value starts = first * b.ints({0, 0, 1, 0});
  return b.add(SliceUpdate{}, cache, now, starts, starts + sizes(b, now.shape()));
}

/// In a beam search, `beams` [batch, beams, positions] tells which beam's row of the cache holds
/// each position before `first`.
Value along_beams(Value cache, Value beams, Value first) {
  if (!beams || beams.dim(1) == 1) return cache;
  Builder& b = cache.builder();
  require_shape(beams, {beams.dim(0), beams.dim(1), cache.dim(2)}, "cache_indirection");
  const Value own = along(arange(b, beams.dim(1)), 1, 3);
  const Value beam = select(less(arange(b, cache.dim(2)), first), cast(beams, DType::kInt64), own);
  const Value rows = beam + along(arange(b, beams.dim(0)), 0, 3) * size_value(b, beams.dim(1));
  return gather_elements(cache, expand(unsqueeze(merge_axes(rows, 0, 2), {1, 3}), cache.shape()),
                         0);
}

/// The optional inputs that onnxruntime's attentions have at different positions.
struct AttentionInputs {
  Value projection_bias;
  Value mask;
  Value score_bias;
  Value past_keys;
  Value past_values;
  Value filled;  ///< If set, the past is a buffer of fixed size with so many entries.
  Value beams;
};

Results attention_over_buffer(OnnxNode& n, const Values& parts, const AttentionInputs& in) {
  Builder& b = n.builder();
  require(static_cast<bool>(in.past_values), "past_value is missing");
  const Value first = cast(in.filled, DType::kInt64);
  const Value keys = written_at(in.past_keys, parts[1], first);
  const Value values = written_at(in.past_values, parts[2], first);
  const auto to_capacity = [&](Value x) {
    return x && x.rank() > 1 ? pad_axis(x, -1, 0, keys.dim(2) - x.dim(-1)) : x;
  };
  const Value is_filled = less(arange(b, keys.dim(2)), first + size_value(b, parts[1].dim(2)));
  const Value bias = with_mask(n, to_capacity(in.score_bias), to_capacity(in.mask), keys);
  const Attention op{.scale = scale_of(n, parts[0]), .causal = n.flag("unidirectional")};
  const Value y =
      b.add(op, parts[0], along_beams(keys, in.beams, first), along_beams(values, in.beams, first),
            hide_keys(bias, with_rank(is_filled, 4)), op.causal ? first : Value());
  return {merge_heads(y), keys, values};
}

Results attention_by_heads(OnnxNode& n, const AttentionInputs& in) {
  const bool has_buffer = in.past_keys && in.filled;
  refuse_unless(!n.wants(3) || (!has_buffer && !n.flag("unidirectional")),
                "qk is not supported with unidirectional or past_sequence_length");
  const Values parts = unpacked_heads(n, in.projection_bias);
  if (has_buffer) return attention_over_buffer(n, parts, in);
  refuse_unless(!in.beams || !in.past_keys, "cache_indirection needs past_sequence_length");
  const Value keys = after_past(in.past_keys, parts[1]);
  const Value values = after_past(in.past_values, parts[2]);
  if (!n.wants(3)) {
    const Value y =
        masked_attention(n, parts[0], keys, values, in.past_keys, in.mask, in.score_bias);
    return {y, keys, values};
  }
  const Attention op{.scale = scale_of(n, parts[0])};
  const Attention::Stages at =
      op.stages(parts[0], keys, values, with_mask(n, in.score_bias, in.mask, keys), {});
  return {merge_heads(at.result), keys, values, at.masked};
}

Results multi_head_attention(OnnxNode& n) {
  return attention_by_heads(n, {n[3], n[4], n[5], n[6], n[7], n.scalar(8), n[9]});
}

Results decoder_masked_attention(OnnxNode& n) {
  n.ignore({"output_qk"});  // The outputs tell.
  require(n.flag("past_present_share_buffer") || !n[5], "a past needs past_present_share_buffer");
  const Value beams = n[9];
  const bool has_beams = static_cast<bool>(n[8]);  // Their number is a size of `beams`.
  return attention_by_heads(
      n, {n[10], n[3], n[4], n[5], n[6], n.scalar(7), has_beams ? beams : Value()});
}

Value updated_cache(Value past, Value now, Value positions, Value total) {
  return past ? now.builder().add(ExtendCache{}, past, now, slice(positions, 1, 0, 1), total) : now;
}

/// onnxruntime drops the oldest entries from a cache of the window's size. Here every cache grows,
/// which gives the same results as long as it is given whole.
Value given_whole_cache(Value queries, Value past, Value total) {
  constexpr const char* kDropped =
      "a sliding window's cache that has lost entries is not supported";
  const Dim held = past.dim(2) + queries.dim(2);
  const std::optional<Dim> known = total.contents().front();
  if (known && (held - *known).lowest() >= 0) return queries;
  refuse_unless(!known || (held - *known).highest() >= 0, "{}", kDropped);
  Builder& b = queries.builder();
  return b.add(Assume{kDropped}, less_equal(total, size_value(b, held)), queries);
}

Results group_query_attention(OnnxNode& n) {
  Builder& b = n.builder();
  const int64_t heads = n.integer("num_heads");
  const int64_t kv_heads = n.integer("kv_num_heads");
  refuse_unless(n.integer("qk_output", 0) == 0, "qk_output is not supported");
  refuse_unless(n.flag("causal", true), "attention that is not causal is not supported");
  n.decline(12, "k_scale");
  n.decline(16, "query_seqlens");
  Values parts =
      n[1] ? Values{split_heads(n[0], heads), split_heads(n[1], kv_heads),
                    split_heads(n[2], kv_heads)}
           : split(split_heads(n[0], heads + 2 * kv_heads), 1, {heads, kv_heads, kv_heads});
  const RmsNorm norm{n.real("qk_norm_epsilon", 1e-6)};
  for (size_t i = 0; i < 2 && n[14]; ++i) parts[i] = b.add(norm, parts[i], n[14 + i]);
  const Value count = size_value(b, parts[0].dim(2));
  const Value total = cast(n.scalar(6), DType::kInt64);
  if (n.flag("sliding_window_cache") && n[3]) parts[0] = given_whole_cache(parts[0], n[3], total);
  const Value lengths = along(cast(n[5], DType::kInt64), 0, 2) + 1;
  // A first prompt starts at zero in every row, and is padded on the right.
  const Value positions =
      select(equal(total, count), 0, lengths - count) + arange(b, parts[0].dim(2));
  const Rotary rotary{n.flag("rotary_interleaved")};
  const Values tables{n[7], n[8], n[9] ? n[9] : positions};
  for (size_t i = 0; i < 2 && n.flag("do_rotary"); ++i)
    parts[i] = b.add(rotary, parts[i], tables[0], tables[1], tables[2]);
  const Value keys = updated_cache(n[3], parts[1], positions, total);
  const Value values = updated_cache(n[4], parts[2], positions, total);

  const Value bias = n[10] ? pad_axis(n[10], 3, 0, keys.dim(2) - n[10].dim(3)) : Value();
  const int64_t window = n.integer("local_window_size", -1);  // It counts the query's own position.
  const Attention op{.scale = scale_of(n, parts[0]),
                     .cap = n.real("softcap", 0),
                     .causal = true,
                     .window_before = window > 0 ? window - 1 : -1,
                     .zeroes_blind = window > 0};
  const Value mask = hide_keys(bias, within_lengths(keys, lengths));
  const Value offset = unsqueeze(slice(positions, 1, 0, 1), {2, 3});
  const bool is_smooth = n.integer("smooth_softmax", 0) > 0;
  if (!n[11] && !is_smooth)
    return {merge_heads(b.add(op, parts[0], keys, values, mask, offset)), keys, values};
  // A sink is one more score in the softmax, whose value is zero.
  const Attention::Stages at = op.stages(parts[0], keys, values, mask, offset);
  const Value mass = reduce(Reduce::Kind::kLogSumExp, at.masked, {3}, kKeepDims);
  return {merge_heads(at.result * sigmoid(n[11] ? mass - along(n[11], 1, 4) : mass)), keys, values};
}

}  // namespace

Results packed_attention(OnnxNode& n, Value projected, Value mask, Value past, Value bias) {
  refuse_unless(!n.flag("do_rotary") && !n.flag("past_present_share_buffer"),
                "do_rotary and past_present_share_buffer are not supported");
  const Ints widths = n.ints("qkv_hidden_sizes", Ints());
  Values parts =
      widths.empty() ? split_evenly(projected, 2, 3) : split(projected, 2, to_dims(widths));
  require(parts.size() == 3, "qkv_hidden_sizes needs three entries");
  for (Value& part : parts) part = split_heads(part, n.integer("num_heads"));
  const Value past_keys = past ? take(past, 0, 0) : past;
  const Value keys = after_past(past_keys, parts[1]);
  const Value values = after_past(past ? take(past, 0, 1) : past, parts[2]);
  return {masked_attention(n, parts[0], keys, values, past_keys, mask, bias),
          n.wants(1) ? stack({keys, values}, 0) : Value()};
}

Importers attention_importers() {
  return {
      {"Attention", 23, attention},
      {"RotaryEmbedding", 23, rotary_embedding},
      {"ai.onnx.preview.FlexAttention", 1, flex_attention},
      {"com.microsoft.Attention", 1, fused_attention},
      {"com.microsoft.DecoderMaskedMultiHeadAttention", 1, decoder_masked_attention},
      {"com.microsoft.GroupQueryAttention", 1, group_query_attention},
      {"com.microsoft.MRotaryEmbedding", 1, multimodal_rotary_embedding},
      {"com.microsoft.MultiHeadAttention", 1, multi_head_attention},
      {"com.microsoft.RotaryEmbedding", 1, fused_rotary_embedding},
  };
}

}  // namespace pippin::onnx
