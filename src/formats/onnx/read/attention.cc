// Attention and rotary embeddings, of the standard and of onnxruntime. Within this file, queries,
// keys and values are [batch, heads, positions, size].
#include <cmath>

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

/// From [batch, positions, heads * size].
Value split_heads(Value x, int64_t heads) {
  require_rank(x, 3, "its input");
  return swap_axes(split_axis(x, 2, {heads, floor_div(x.dim(2), heads)}), 1, 2);
}

Value merge_heads(Value x) { return merge_axes(swap_axes(x, 1, 2), 2, 4); }

Value after_past(Value past, Value now) { return past ? concat({past, now}, 2) : now; }

/// Keys or values with each head repeated for the queries that share it.
Value for_each_query(Value x, Value queries) {
  return repeat_each(x, 1, floor_div(queries.dim(1), x.dim(1)));
}

Value scaled_scores(OnnxNode& n, Value queries, Value keys) {
  const double given = n.real("scale", 0);
  const Value scale = given != 0 ? n.builder().scalar(given, queries.dtype())
                                 : rsqrt(size_value(n.builder(), queries.dim(3), queries.dtype()));
  return matmul_transposed(queries * scale, for_each_query(keys, queries));
}

Value soft_cap(Value scores, double cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

/// Whether each query, of which the first stands at `offset`, may see each key.
Value causal_mask(Value scores, Value offset) {
  Builder& b = scores.builder();
  return less_equal(arange(b, scores.dim(3)), unsqueeze(arange(b, scores.dim(2)), {1}) + offset);
}

Value within_lengths(Value scores, Value lengths) {
  return less(arange(scores.builder(), scores.dim(3)), along(cast(lengths, DType::kInt64), 0, 4));
}

/// Zero where `visible`, and `hidden` elsewhere.
Value as_bias(Value visible, double hidden, Value scores) {
  return select(visible, scores.builder().scalar(0, scores.dtype()), hidden);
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

  const Value scores = scaled_scores(n, queries, keys);
  Value bias = n[3];
  if (bias) {
    bias = bias.dtype() == DType::kBool ? as_bias(bias, -INFINITY, scores)
                                        : cast(bias, scores.dtype());
    // From opset 24, keys beyond the end of a short mask are hidden.
    const Dim missing = n.opset() < 24 ? 0 : scores.dim(3) - bias.dim(-1);
    bias = pad_axis(bias, -1, 0, missing, b.scalar(-INFINITY, scores.dtype()));
  }
  if (n.flag("is_causal")) {
    const Value visible = causal_mask(scores, size_value(b, n[4] ? n[4].dim(2) : 0));
    bias = add_if_given(as_bias(visible, -INFINITY, scores), bias);
  }
  if (n[6]) bias = add_if_given(as_bias(within_lengths(scores, n[6]), -INFINITY, scores), bias);
  const Value masked = add_if_given(scores, bias);
  const Value capped = soft_cap(masked, n.real("softcap", 0));
  const Value weights = softmax(capped, 3);
  const Value y = matmul(weights, for_each_query(cast(values, weights.dtype()), queries));
  const Value stage =
      pick(Values{scores, masked, capped, weights}, {n.integer("qk_matmul_output_mode", 0)})[0];
  return {merged ? merge_heads(y) : y, keys, values, stage};
}

/// Turns pairs of the first `2 * cosines.dim(-1)` elements of each head. The angles broadcast to
/// [batch, positions, pairs].
Value rotate(Value x, Value cosines, Value sines, bool interleaved) {
  const Dim& pairs = cosines.dim(-1);
  const Value c = unsqueeze(with_rank(cosines, 3), {1});
  const Value s = unsqueeze(with_rank(sines, 3), {1});
  const Value u = interleaved ? slice(x, 3, 0, pairs * 2, 2) : slice(x, 3, 0, pairs);
  const Value v = interleaved ? slice(x, 3, 1, pairs * 2, 2) : slice(x, 3, pairs, pairs * 2);
  const Values turned{u * c - v * s, u * s + v * c};
  const Value head = interleaved ? merge_axes(stack(turned, 4), 3, 5) : concat(turned, 3);
  return x.dim(3) == pairs * 2 ? head : concat({head, slice(x, 3, pairs * 2, x.dim(3))}, 3);
}

/// `positions` is null if the tables have a row for each position already.
Value rotate_input(OnnxNode& n, Value cosines, Value sines, Value positions) {
  const Value x = n[0];
  const int64_t rotated = n.integer("rotary_embedding_dim", 0);
  const auto rows = [&](Value table) {
    if (rotated > 0) table = slice(table, -1, 0, rotated / 2);
    return positions ? gather_in_range(table, positions, 0) : table;
  };
  int64_t heads = n.integer("num_heads", 0);
  if (x.rank() == 4) return rotate(x, rows(cosines), rows(sines), n.flag("interleaved"));
  if (heads == 0) heads = floor_div(x.dim(2), cosines.dim(-1) * 2).value();
  return merge_heads(
      rotate(split_heads(x, heads), rows(cosines), rows(sines), n.flag("interleaved")));
}

Results rotary_embedding(OnnxNode& n) { return rotate_input(n, n[1], n[2], n[3]); }

Results fused_rotary_embedding(OnnxNode& n) {
  refuse_unless(n.real("scale", 1) == 1 && !n.flag("is_packed_batching"),
                "scale and packed batches are not supported");
  // A single position is that of the first token.
  const Value positions = n[1].rank() == 2 ? n[1] : n.scalar(1) + arange(n.builder(), n[0].dim(-2));
  return rotate_input(n, n[2], n[3], positions);
}

/// onnxruntime's masks: lengths, ends followed by starts, or ones and zeros of rank 2 or 3.
Value visible_keys(Value mask, Value scores) {
  if (mask.rank() == 2) return unsqueeze(greater(mask, 0), {1, 2});
  if (mask.rank() == 3) return unsqueeze(greater(mask, 0), {1});
  refuse_unless(mask.rank() == 1, "a mask {} is not supported", mask.type());
  if (mask.dim(0) != scores.dim(0) * 2) {
    require_shape(mask, {scores.dim(0)}, "a mask");
    return within_lengths(scores, mask);
  }
  const Values bounds = split_evenly(mask, 0, 2);
  return within_lengths(scores, bounds[0]) & ~within_lengths(scores, bounds[1]);
}

Value masked_attention(OnnxNode& n, Value queries, Value keys, Value values, Value mask,
                       Value bias) {
  const double hidden = n.real("mask_filter_value", -10000);
  Value scores = add_if_given(scaled_scores(n, queries, keys), bias);
  if (mask) scores = scores + as_bias(visible_keys(mask, scores), hidden, scores);
  if (n.flag("unidirectional")) {
    const Value past = size_value(n.builder(), keys.dim(2) - queries.dim(2));
    scores = select(causal_mask(scores, past), scores, lowest_value(scores.dtype()));
  }
  return merge_heads(matmul(softmax(scores, 3), values));
}

Results fused_attention(OnnxNode& n) {
  return packed_attention(n, add_if_given(matmul(n[0], n[1]), n[2]), n[3], n[4], n[5]);
}

Results multi_head_attention(OnnxNode& n) {
  const int64_t heads = n.integer("num_heads");
  refuse_unless(n[0].rank() == 3 && n[1] && n[2],
                "packed queries, keys and values are not supported");
  Values parts{n[0], n[1], n[2]};
  const Dim hidden = n[0].dim(2);
  const Values biases =
      n[3] ? split(n[3], 0, {hidden, hidden, n[3].dim(0) - hidden * 2}) : Values(3);
  for (size_t i = 0; i < 3; ++i) {
    if (parts[i].rank() == 3) parts[i] = split_heads(add_if_given(parts[i], biases[i]), heads);
  }
  const Value keys = after_past(n[6], parts[1]);
  const Value values = after_past(n[7], parts[2]);
  return {masked_attention(n, parts[0], keys, values, n[4], n[5]), keys, values};
}

/// The cache, as long as the longer of the past and the whole sequence: each row's past, then its
/// new entries, then zeros.
Value updated_cache(Value past, Value now, Value positions, Value total) {
  if (!past) return now;
  Builder& b = now.builder();
  const Value length = maximum(total, size_value(b, past.dim(2)));
  const Value place =
      b.add(Range{}, b.scalar(0, DType::kInt64), length, b.scalar(1, DType::kInt64));
  const Value fresh = place - slice(positions, 1, 0, 1);  // [batch, length]
  const Value count = size_value(b, now.dim(2));
  // The entry after the new ones is a zero.
  const Value pool = pad_axis(concat({past, now}, 2), 2, 0, 1);
  const Value source =
      select(less(fresh, 0), place, size_value(b, past.dim(2)) + minimum(fresh, count));
  return b.add(Gather{2, 1, false}, pool, source);
}

Results group_query_attention(OnnxNode& n) {
  Builder& b = n.builder();
  const int64_t heads = n.integer("num_heads");
  const int64_t kv_heads = n.integer("kv_num_heads");
  refuse_unless(n.integer("smooth_softmax", 0) <= 0 && n.integer("qk_output", 0) == 0,
                "smooth_softmax and qk_output are not supported");
  Values parts =
      n[1] ? Values{split_heads(n[0], heads), split_heads(n[1], kv_heads),
                    split_heads(n[2], kv_heads)}
           : split(split_heads(n[0], heads + 2 * kv_heads), 1, {heads, kv_heads, kv_heads});
  const Value count = size_value(b, parts[0].dim(2));
  const Value total = cast(n.scalar(6), DType::kInt64);
  const Value lengths = along(cast(n[5], DType::kInt64), 0, 2) + 1;
  // A first prompt starts at zero in every row, and is padded on the right.
  const Value positions =
      select(equal(total, count), 0, lengths - count) + arange(b, parts[0].dim(2));
  const bool interleaved = n.flag("rotary_interleaved");
  const Values tables{n[7], n[8], n[9] ? n[9] : positions};
  for (size_t i = 0; i < 2 && n.flag("do_rotary"); ++i) {
    parts[i] = rotate(parts[i], gather_in_range(tables[0], tables[2], 0),
                      gather_in_range(tables[1], tables[2], 0), interleaved);
  }
  const Value keys = updated_cache(n[3], parts[1], positions, total);
  const Value values = updated_cache(n[4], parts[2], positions, total);

  Value scores = soft_cap(scaled_scores(n, parts[0], keys), n.real("softcap", 0));
  if (n[10]) scores = scores + pad_axis(n[10], 3, 0, scores.dim(3) - n[10].dim(3));
  const Value distance = unsqueeze(positions, {1, 3}) - arange(b, scores.dim(3));
  Value visible = greater_equal(distance, 0) & within_lengths(scores, lengths);
  if (const int64_t window = n.integer("local_window_size", -1); window > 0) {
    visible = visible & less(distance, window);
  }
  const Value weights = softmax(select(visible, scores, lowest_value(scores.dtype())), 3);
  return {merge_heads(matmul(weights, for_each_query(values, parts[0]))), keys, values};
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
  const Value keys = after_past(past ? take(past, 0, 0) : past, parts[1]);
  const Value values = after_past(past ? take(past, 0, 1) : past, parts[2]);
  return {masked_attention(n, parts[0], keys, values, mask, bias),
          n.wants(1) ? stack({keys, values}, 0) : Value()};
}

Importers attention_importers() {
  return {
      {"Attention", 23, attention},
      {"RotaryEmbedding", 23, rotary_embedding},
      {"com.microsoft.Attention", 1, fused_attention},
      {"com.microsoft.GroupQueryAttention", 1, group_query_attention},
      {"com.microsoft.MultiHeadAttention", 1, multi_head_attention},
      {"com.microsoft.RotaryEmbedding", 1, fused_rotary_embedding},
  };
}

}  // namespace pippin::onnx
