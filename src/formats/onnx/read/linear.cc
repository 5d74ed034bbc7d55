#include "ops/linear.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::onnx {
namespace {

Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  refuse_unless(is_float(x.dtype()) || factor == static_cast<double>(static_cast<int64_t>(factor)),
                "integers cannot be scaled by {}", factor);
  return x * factor;
}

Results matmul_op(OnnxNode& n) { return matmul(n[0], n[1]); }

Results gemm(OnnxNode& n) {
  n.ignore({"broadcast"});
  return general_product(n, n[0], n[1], n.nonempty(2));
}

Results fused_gemm(OnnxNode& n) {
  return fused_activation(n.text("activation", ""), general_product(n, n[0], n[1], n[2]),
                          {n.real("activation_alpha", 0), n.real("activation_beta", 0)});
}

Results fused_matmul(OnnxNode& n) {
  const auto operand = [&](Value x, const char* batch_flag, const char* flag) {
    if (n.flag(batch_flag)) x = move_axis(x, 0, -2);
    return n.flag(flag) && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  const Value product =
      matmul(operand(n[0], "transBatchA", "transA"), operand(n[1], "transBatchB", "transB"));
  return scaled(product, n.real("alpha", 1));
}

Results fully_connected(OnnxNode& n) {
  return linear(flatten_2d(n[0], n.integer("axis", 1)), flatten_2d(n[1], n.integer("axis_w", 1)),
                n[2]);
}

Results einsum_op(OnnxNode& n) { return einsum(n.text("equation"), n.inputs()); }
Results det(OnnxNode& n) { return determinant(n[0]); }
Results inverse_op(OnnxNode& n) { return inverse(n[0]); }

Results matmul_integer16(OnnxNode& n) {
  const bool has_sign = !is_unsigned(n[0].dtype()) || !is_unsigned(n[1].dtype());
  const DType sums = has_sign ? DType::kInt32 : DType::kUInt32;
  return matmul(cast(n[0], sums), cast(n[1], sums));
}

Results distances(OnnxNode& n) {
  const bool takes_root =
      n.choice<bool>("metric", "sqeuclidean", {{"euclidean", true}, {"sqeuclidean", false}});
  const Value squares = reduce_sum(square(unsqueeze(n[0], {1}) - n[1]), {2});
  return takes_root ? sqrt(squares) : squares;
}

}  // namespace

Value general_product(OnnxNode& n, Value a, Value b, Value c) {
  // Old exporters leave the flattening to Gemm.
  if (a.rank() > 2 && n.opset() < 7) a = flatten_2d(a, 1);
  if (n.opset() < 29) require_rank(a, 2, "A");
  require_rank(b, 2, "B");
  const MatMul op{n.flag("transA") && a.rank() > 1, n.flag("transB")};
  const Value rows = n.builder().add(op, with_rank(a, 2), b);
  const Value product = a.rank() == 1 ? squeeze(rows, {0}) : rows;
  const double beta = n.real("beta", 1);
  return add_if_given(scaled(product, n.real("alpha", 1)),
                      c && beta != 0 ? scaled(c, beta) : Value());
}

Importers linear_importers() {
  return {
      {"Det", 11, det},
      {"Einsum", 12, einsum_op},
      {"FC", 1, fully_connected},
      {"Gemm", 1, gemm},
      {"MatMul", 1, matmul_op},
      {"com.microsoft.CDist", 1, distances},
      {"com.microsoft.FusedGemm", 1, fused_gemm},
      {"com.microsoft.FusedMatMul", 1, fused_matmul},
      {"com.microsoft.Inverse", 1, inverse_op},
      {"com.microsoft.MatMulInteger16", 1, matmul_integer16},
      {"com.microsoft.TransposeMatMul", 1, fused_matmul},
  };
}

}  // namespace pippin::onnx
