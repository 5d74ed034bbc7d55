// The layers of language models that carry a state of fixed size in place of a cache.
#include "base/lists.h"
#include "formats/onnx/read/table.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/linear_attention.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

void require_one_state(OnnxNode& n) {
  refuse_unless(n.integer("state_window", 0) == 0, "a window of states is not supported");
}

Results causal_conv(OnnxNode& n) {
  require_one_state(n);
  Builder& b = n.builder();
  refuse_unless(n.integer("ndim", 1) == 1, "only one spatial axis is supported");
  const Value x = n[0];
  require_rank(x, 3, "its input");
  const int64_t dilation = n.integer("dilation", 1);
  const Dim history = (n[1].dim(2) - 1) * dilation;
  require_shape(n[3], {x.dim(0), x.dim(1), history}, "a past state");
  const Value whole = n[3] ? concat({n[3], x}, 2) : pad_axis(x, 2, history, 0);
  const Value state = slice(whole, 2, x.dim(2), whole.dim(2));
  const bool gates =
      n.choice<bool>("activation", "none", {{"none", false}, {"silu", true}, {"swish", true}});
  const Conv op{{1}, {dilation}, {0, 0}, n[1].dim(0).value()};
  const Value bias = n[2];
  const Value y = x.dim(2) == 0 ? x : b.add(op, whole, n[1], bias);
  return {gates ? unary(Unary::Kind::kSilu, y) : y, state};
}

/// [batch, tokens, heads * size] as [batch, tokens, heads, size].
Value by_head(Value x, const Dim& heads) {
  require_rank(x, 3, "packed heads");
  return split_axis(cast(x, DType::kFloat32), 2, {heads, floor_div(x.dim(2), heads)});
}

Results linear_attention(OnnxNode& n) {
  Builder& b = n.builder();
  n.ignore({"chunk_size"});
  require_one_state(n);
  const std::string rule = n.text("update_rule", "gated_delta");
  const auto [decays, corrects] = choose<std::pair<bool, bool>>("update_rule", rule,
                                                                {{"linear", {false, false}},
                                                                 {"gated", {true, false}},
                                                                 {"delta", {false, true}},
                                                                 {"gated_delta", {true, true}}});
  require(decays == bool{n[4]} && corrects == bool{n[5]},
          "the decay and beta that are given do not suit the rule '{}'", rule);
  const int64_t query_heads = n.integer("q_num_heads");
  const int64_t key_heads = n.integer("kv_num_heads");
  const int64_t heads = std::max(n.integer("v_num_heads", 0), key_heads);
  require(query_heads > 0 && key_heads > 0, "it needs heads");

  Value queries = by_head(n[0], query_heads);
  const Dim depth = queries.dim(3);
  const double scale = n.real("scale", 0);
  queries = scale != 0 ? queries * scale : queries * rsqrt(size_value(b, depth, DType::kFloat32));
  queries = repeat_each(queries, 2, std::max<int64_t>(heads / query_heads, 1));
  queries = split_axis(queries, 2, {heads, floor_div(queries.dim(2), heads)});
  const Dim keys_given = floor_div(n[1].dim(2), depth);
  const Value keys = repeat_each(by_head(n[1], keys_given), 2, floor_div(heads, keys_given));
  const Value values = by_head(n[2], heads);
  const Value kept = decays ? unsqueeze(exp(by_head(n[4], heads)), {4}) : Value();
  const Value rates = corrects ? unsqueeze(cast(n[5], DType::kFloat32), {3, 4}) : Value();
  const Dims state_shape{n[0].dim(0), heads, depth, values.dim(3)};
  const Value first = n[3] ? n[3] : full(b, state_shape, 0, n[0].dtype());
  Values results =
      b.add_node(LinearAttention{n.wants(2)}, {queries, keys, values, first, kept, rates});
  results[0] = cast(results[0], n[0].dtype());
  results.resize(3);
  return results;
}

Results linear_attention_gate(OnnxNode& n) {
  const Value decay = cast(n[2] * softplus(widened(n[0]) + n[1]), n[0].dtype());
  return {decay, n[3] ? sigmoid(n[3]) : Value()};
}

Results gated_rms_norm(OnnxNode& n) {
  using enum Unary::Kind;
  const auto opening = n.choice<Unary::Kind>(
      "activation", "silu", {{"silu", kSilu}, {"swish", kSilu}, {"sigmoid", kSigmoid}});
  const Dim& width = n[1].dim(0);
  const Value rows = split_axis(widened(n[0]), -1, {floor_div(n[0].dim(-1), width), width});
  const Value y = rms_norm(rows, {-1}, n.real("epsilon", 1e-5)) * widened(n[1]);
  return cast(reshape(y, n[0].shape()) * unary(opening, widened(n[2])), n[0].dtype());
}

}  // namespace

Importers state_space_importers() {
  return {
      {"CausalConvWithState", 27, causal_conv},
      {"LinearAttention", 27, linear_attention},
      {"com.microsoft.CausalConvWithState", 1, causal_conv},
      {"com.microsoft.GatedRMSNorm", 1, gated_rms_norm},
      {"com.microsoft.LinearAttention", 1, linear_attention},
      {"com.microsoft.LinearAttentionGate", 1, linear_attention_gate},
  };
}

}  // namespace pippin::onnx
