// Mixtures of experts. Every expert sees every token, so that its weights stay constants.
#include <cmath>

#include "base/lists.h"
#include "formats/onnx/read/table.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::onnx {
namespace {

/// From [experts, tokens, width], those `chosen` [tokens, choices] for each token.
Value chosen_results(Value results, Value chosen) {
  return results.builder().add(Gather{1, 1, false}, swap_axes(results, 0, 1), chosen);
}

Results grouped_matmul(OnnxNode& n) {
  require_rank(n[0], 2, "tokens");
  require_rank(n[1], 3, "weights");
  require_rank(n[2], 2, "group indices");
  const MatMul op{.transpose_b = n.integer("transB", 0) != 0};
  const Value y = chosen_results(n.builder().add(op, n[0], n[1]), n[2]);
  return n[3] ? y + gather_in_range(n[3], n[2], 0) : y;
}

/// One matrix [out, in] for each expert, and an optional bias.
struct Layer {
  Value weights;
  Value bias;

  Value operator()(Value x) const {
    require_rank(weights, 3, "the experts' weights");
    return add_if_given(matmul_transposed(x, weights), bias ? unsqueeze(bias, {1}) : bias);
  }
};

Value swiglu(OnnxNode& n, Value both) {
  refuse_unless(n.integer("swiglu_fusion", 0) == 1, "only interleaved SwiGLU is supported");
  const double limit = n.real("swiglu_limit", INFINITY);
  const double alpha = n.real("activation_alpha", 1);
  const auto swish = [&](Value x) { return x * sigmoid(x * alpha); };
  const Value gate = slice(both, -1, 0, both.dim(-1), 2);
  const Value up = clip(slice(both, -1, 1, both.dim(-1), 2), -limit, limit);
  const Value opened = n.flag("swiglu_limit_after_activation") ? minimum(swish(gate), limit)
                                                               : swish(minimum(gate, limit));
  return opened * (up + n.real("activation_beta", 0));
}

Value activated(OnnxNode& n, Value x) {
  using enum Unary::Kind;
  const std::string name = n.text("activation_type", "relu");
  if (name == "swiglu") return swiglu(n, x);
  n.ignore({"swiglu_fusion", "swiglu_limit", "activation_alpha", "activation_beta"});
  if (name == "identity") return x;
  return unary(choose<Unary::Kind>("activation_type", name,
                                   {{"relu", kRelu}, {"gelu", kGeluTanh}, {"silu", kSilu}}),
               x);
}

Value mixture(OnnxNode& n, const Layer& first, const Layer& second, bool normalises) {
  refuse_unless(!n.flag("use_sparse_mixer"), "the sparse mixer is not supported");
  const Value x = n[0];
  const int64_t count = n.integer("k", 1);
  const Value chosen = top_k(n[1], count, 1)[1];
  const Value shares = normalises ? softmax(gather_elements(n[1], chosen, 1), 1)
                                  : gather_elements(softmax(n[1], 1), chosen, 1);
  const Value results = second(activated(n, first(flatten_2d(x, x.rank() - 1))));
  const Value mixed = reduce_sum(chosen_results(results, chosen) * unsqueeze(shares, {2}), {1});
  return reshape(mixed, x.shape());
}

Results mixture_of_experts(OnnxNode& n) {
  n.decline(6, "fc3_experts_weights");
  return mixture(n, {n[2], n[3]}, {n[4], n[5]}, n.flag("normalize_routing_weights"));
}

Results quantised_mixture(OnnxNode& n) {
  n.ignore({"accuracy_level", "block_size"});  // The scales' shape tells the blocks.
  n.decline(8, "fc3_experts_weights");
  n.decline(14, "router_weights");
  refuse_unless(n.text("quant_type", "int") == "int", "only integer weights are supported");
  refuse_unless(n.integer("weights_prepacked", 0) <= 0, "prepacked weights are not supported");
  const int64_t bits = n.integer("expert_weight_bits", 4);
  const auto layer = [&](size_t first, Value zeros) {
    require_rank(n[first], 3, "the experts' weights");
    refuse_unless(!zeros || zeros.rank() == 3, "zero points need blocks");
    const Dims rows{n[first].dim(0), n[first].dim(1)};
    const Value scales = cast(n[first + 1], n[0].dtype());
    return Layer{dequantize_packed(n[first], scales, zeros, bits, rows), n[first + 2]};
  };
  n.ignore({"normalize_routing_weights"});  // onnxruntime's CPU kernel always does.
  return mixture(n, layer(2, n[11]), layer(5, n[12]), /*normalises=*/true);
}

}  // namespace

Importers expert_importers() {
  return {
      {"GroupedMatMul", 29, grouped_matmul},
      {"com.microsoft.MoE", 1, mixture_of_experts},
      {"com.microsoft.QMoE", 1, quantised_mixture},
  };
}

}  // namespace pippin::onnx
