// Quantised ops. Each becomes: dequantise, the float op, quantise.
#include "ops/quantize.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/palette.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

/// With a last block that is not whole, the parameter is spelled out for each element.
Value in_whole_blocks(Value parameter, Value data, int64_t axis, int64_t block) {
  if (!parameter || block == 0 || parameter.dim(axis) * block == data.dim(axis)) return parameter;
  return slice(repeat_each(parameter, axis, block), axis, 0, data.dim(axis));
}

Results quantize_linear(OnnxNode& n) {
  const int64_t axis = n.integer("axis", 1);
  const int64_t block = n.integer("block_size", 0);
  const DType real = n.dtype("precision", n[1].dtype());
  const DType to = n.dtype("output_dtype", n[2] ? n[2].dtype() : DType::kUInt8);
  refuse_unless(n.flag("saturate", true) || !is_float(to),
                "float8 without saturation is not supported");
  return quantize(cast(n[0], real), in_whole_blocks(cast(n[1], real), n[0], axis, block),
                  in_whole_blocks(n[2], n[0], axis, block), to, axis);
}

Results dequantize_linear(OnnxNode& n) {
  const int64_t axis = n.integer("axis", 1);
  const int64_t block = n.integer("block_size", 0);
  const Value y = dequantize(n[0], in_whole_blocks(n[1], n[0], axis, block),
                             in_whole_blocks(n[2], n[0], axis, block), axis);
  return cast(y, n.dtype("output_dtype", y.dtype()));
}

/// uint8 levels, a scale and a zero point that span the range of x and zero.
Values quantize_dynamically(Value x) {
  const Ints axes = iota(0, x.rank());
  const Value lowest = minimum(reduce_min(x, axes), 0);
  const Value span = maximum(reduce_max(x, axes), 0) - lowest;
  const Value scale = select(equal(span, 0), 1, span / 255);
  const Value zero = cast(round(clip(-lowest / scale, 0, 255)), DType::kUInt8);
  return {quantize(x, scale, zero, DType::kUInt8), scale, zero};
}

Results dynamic_quantize(OnnxNode& n) { return quantize_dynamically(n[0]); }

/// The input at `first`, with the scale and zero point that follow it.
Value real_input(OnnxNode& n, size_t first, int64_t axis = 0) {
  return dequantize(n[first], cast(n[first + 1], kReal), n[first + 2], axis);
}

/// With the scale at `first` and the zero point after it.
Value quantized_output(OnnxNode& n, Value y, size_t first, DType like) {
  const Value zero = n[first + 1];
  return quantize(y, cast(n[first], kReal), zero, zero ? zero.dtype() : like);
}

/// An int32 bias, in steps of the product of two scales.
Value real_bias(Value bias, Value input_scale, Value weight_scale) {
  return bias ? cast(bias, kReal) * flatten(input_scale * weight_scale) : bias;
}

Results qlinear_conv(OnnxNode& n) {
  const bool channels_last = n.flag("channels_last");
  const Value x = move_axis(real_input(n, 0), channels_last ? -1 : 1, 1);
  const Value y = convolve(n, x, real_input(n, 3), real_bias(n[8], n[1], n[4]));
  return quantized_output(n, move_axis(y, 1, channels_last ? -1 : 1), 6, n[0].dtype());
}

Results qlinear_matmul(OnnxNode& n) {
  return quantized_output(n, matmul(real_input(n, 0, -2), real_input(n, 3, -1)), 6, n[0].dtype());
}

Results qgemm(OnnxNode& n) {
  const Value weight = real_input(n, 3, n.flag("transB") ? 0 : 1);
  const Value bias = n[6] ? real_bias(n[6], n[1], n[4]) * n.real("alpha", 1) : Value();
  const Value y = general_product(n, real_input(n, 0), weight, bias);
  return n[7] ? quantized_output(n, y, 7, n[0].dtype()) : y;
}

// Sums in fp32 keep the weights small and are exact up to 2^24. Beyond that they serve only where
// the result is about to be rounded to a float anyway.
template <class Product>
Value integer_product(OnnxNode& n, int64_t data_axis, int64_t weight_axis, const Dim& terms,
                      Product product) {
  const bool in_floats = terms.highest() <= (1 << 24) / (255 * 255) ||
                         n.surroundings().only_cast_to_float(n.output_name(0));
  const auto centred = [&](Value x, Value zero, int64_t axis) {
    const Value one = full(n.builder(), zero ? zero.shape() : Dims(), 1, kReal);
    return cast(dequantize(x, one, zero, axis), in_floats ? kReal : DType::kInt32);
  };
  return cast(product(centred(n[0], n[2], data_axis), centred(n[1], n[3], weight_axis)),
              DType::kInt32);
}

Results matmul_integer(OnnxNode& n) { return integer_product(n, -2, -1, n[0].dim(-1), matmul); }

Results conv_integer(OnnxNode& n) {
  return integer_product(n, 1, 0, product(sublist(n[1].shape(), 1)),
                         [&](Value x, Value weight) { return convolve(n, x, weight, {}); });
}

Results matmul_integer_to_float(OnnxNode& n) {
  return add_if_given(matmul(dequantize(n[0], n[2], n[4], -2), dequantize(n[1], n[3], n[5], -1)),
                      n[6]);
}

Value through_uint8(Value x) {
  const Values parts = quantize_dynamically(x);
  return dequantize(parts[0], parts[1], parts[2]);
}

Results dynamic_quantize_matmul(OnnxNode& n) {
  return add_if_given(matmul(through_uint8(n[0]), real_input(n, 1, -1)), n[4]);
}

// onnxruntime also rounds the input and the state to 8 bits at each step. That is left out.
Results dynamic_quantize_lstm(OnnxNode& n) {
  n.surroundings().notices().add(
      "activations_in_floats",
      "DynamicQuantizeLSTM keeps its activations in floats, so it is closer to the unquantised "
      "model than onnxruntime's result is");
  const auto weights = [&](size_t data, size_t scale) {
    const Dims shape{n[data].dim(0), n[scale].rank() == 2 ? n[data].dim(2) : 1, 1};
    return dequantize(swap_axes(n[data], 1, 2), reshape(n[scale], shape),
                      reshape(n[scale + 1], shape));
  };
  return lstm_with(n, weights(1, 8), weights(2, 10));
}

Results quantized_attention(OnnxNode& n) {
  const Value projected =
      matmul(dequantize(n[0], n[3], n[6]), dequantize(n[1], n[4], n[7], -1)) + n[2];
  return packed_attention(n, projected, n[5], n[8], {});
}

/// The fields of `bits` in the bytes of a constant, low ones first, along an axis after `rows`.
Value unpacked(Value bytes, int64_t bits, const Dims& rows) {
  const auto dtype =
      choose<DType>("bits", std::to_string(bits),
                    {{"2", DType::kUInt2}, {"4", DType::kUInt4}, {"8", DType::kUInt8}});
  require(bytes.dtype() == DType::kUInt8, "expects packed bytes, got {}", bytes.type());
  refuse_unless(bytes.constant() != nullptr, "packed weights must be constant");
  const Constant packed = *bytes.constant();
  const Shape shape{packed.size() * 8 / bits};
  const Constant fields = Constant::deferred(dtype, shape, [=] {
    Tensor tensor(dtype, shape);
    unpack_bits(packed.load().bytes(), static_cast<int>(bits), false, tensor.mutable_bytes());
    return tensor;
  });
  return reshape(bytes.builder().constant(fields), chain(rows, {-1}));
}

/// The levels, scales and zero points of `dequantize_packed`.
Values packed_parts(Value data, Value scales, Value zeros, int64_t bits, const Dims& rows) {
  const Value levels = unpacked(data, bits, rows);
  scales = reshape(scales, chain(rows, {-1}));
  if (!zeros) {
    zeros = full(data.builder(), {}, 1 << (bits - 1), levels.dtype());
  } else if (is_float(zeros.dtype())) {
    zeros = reshape(zeros, scales.shape());
  } else {
    zeros = slice(unpacked(zeros, bits, rows), -1, 0, scales.dim(-1));
  }
  return {levels, scales, zeros};
}

/// The columns, group by group. Empty unless each group has `block` of them.
Ints columns_by_group(const Ints& groups, int64_t block) {
  Ints order = iota(0, std::ssize(groups));
  std::ranges::stable_sort(order, {}, [&](int64_t column) { return groups[column]; });
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    if (groups[order[i]] != i / block) return {};
  }
  return std::ssize(order) % block == 0 ? order : Ints();
}

/// The middle level, which onnxruntime's CPU kernel takes for every packed zero point beside g_idx.
Value without_zero_points(OnnxNode& n, Value zeros) {
  const int64_t middle = int64_t{1} << (bit_width(zeros.dtype()) - 1);
  if (!all_equal(zeros.ints("zero points"), middle)) {
    n.surroundings().notices().add(
        "zero_points_ignored",
        "MatMulNBits' packed zero points are ignored beside g_idx, as onnxruntime does on a CPU, "
        "which spoils asymmetric weights; store the zero points as floats to have them applied");
  }
  return n.builder().scalar(static_cast<double>(middle), zeros.dtype());
}

Results matmul_nbits(OnnxNode& n) {
  n.ignore({"accuracy_level"});  // A licence to be less exact.
  Values parts = packed_parts(n[1], n[2], n[3], n.integer("bits", 4), {n.integer("N")});
  const int64_t block = n.integer("block_size");
  const int64_t depth = n.integer("K");
  require(parts[0].dim(1) == ceil_div(depth, block) * block,
          "the weights do not suit K and block_size");
  Value x = n[0];
  if (n[4]) {
    const Ints groups = sublist(n[4].ints("g_idx"), 0, depth);
    if (n[3] && !is_float(n[3].dtype())) parts[2] = without_zero_points(n, parts[2]);
    if (const Ints order = columns_by_group(groups, block); !order.empty()) {
      x = gather(x, order, -1);
      parts[0] = gather(parts[0], order, 1);
    } else {
      parts[0] = slice(parts[0], 1, 0, depth);
      parts[1] = gather(parts[1], groups, 1);
      if (parts[2].rank() > 0) parts[2] = gather(parts[2], groups, 1);
    }
  }
  const Value weight = dequantize(parts[0], parts[1], parts[2]);
  // The last block is filled up, so the input is too.
  return linear(pad_axis(x, -1, 0, weight.dim(1) - depth), weight, n[5]);
}

/// The 16 values of bitsandbytes' FP4 or NF4.
std::vector<double> four_bit_values(int64_t kind) {
  require(kind == 0 || kind == 1, "quant_type is 0 or 1, not {}", kind);
  if (kind == 1) {
    return {-1,           -0.696192801, -0.525073051,  -0.394917488,
            -0.284441382, -0.18477343,  -0.0910500363, 0,
            0.0795802996, 0.160930201,  0.246112302,   0.337915242,
            0.440709829,  0.562617004,  0.722956836,   1};
  }
  const std::vector<double> twelfths{0, 0.0625, 8, 12, 4, 6, 2, 3};
  std::vector<double> values;
  for (const double sign : {1, -1}) {
    for (const double magnitude : twelfths) values.push_back(sign * magnitude / 12);
  }
  return values;
}

// The blocks run through the flat weights, and each byte has its high field first.
Results matmul_bnb4(OnnxNode& n) {
  Builder& b = n.builder();
  n.ignore({"training_mode"});
  const Dims shape{n.integer("N"), n.integer("K")};
  const Dims blocks{n[2].size(), n.integer("block_size")};
  const Value codes = flatten(reverse(unpacked(n[1], 4, {n[1].size()}), {1}));
  const Value filled = pad_axis(cast(codes, DType::kUInt8), 0, 0, product(blocks) - codes.size());
  const Tensor table = Tensor::vector(four_bit_values(n.integer("quant_type"))).cast(n[2].dtype());
  const Value scaled =
      b.add(Palette{}, reshape(filled, blocks), b.constant(table)) * along(n[2], 0, 2);
  const Value weight = reshape(slice(flatten(scaled), 0, 0, product(shape)), shape);
  return n.flag("transB", true) ? linear(n[0], weight) : matmul(n[0], weight);
}

Results gather_block_quantized(OnnxNode& n) {
  const Value data = n[0];
  const int64_t axis = n.axis(1, "quantize_axis");
  const int64_t block = n.integer("block_size", 128);
  const int64_t bits = n.integer("bits", 4);
  Value table;
  if (data.dtype() == DType::kUInt8) {
    refuse_unless(axis == data.rank() - 1, "packed data must be quantised along its last axis");
    table = dequantize_packed(data, n[2], n[3], bits, sublist(data.shape(), 0, axis), block);
  } else {
    table = dequantize(data, in_whole_blocks(n[2], data, axis, block),
                       in_whole_blocks(n[3], data, axis, block));
  }
  return gather(table, n[1], n.axis(0, "gather_axis"));
}

template <Binary::Kind kKind>
Results qlinear_binary(OnnxNode& n) {
  return quantized_output(n, binary(kKind, real_input(n, 0), real_input(n, 3)), 6, n[0].dtype());
}

/// For ops whose inputs are x, its scale and zero point, and those of the result.
template <Value (*kFunction)(OnnxNode&, Value)>
Results qlinear_unary(OnnxNode& n) {
  const int64_t channels = n.flag("channels_last") ? -1 : 1;
  const Value x = real_input(n, 0);
  const Value y =
      channels == 1 ? kFunction(n, x) : move_axis(kFunction(n, move_axis(x, -1, 1)), 1, -1);
  return quantized_output(n, y, 3, n[0].dtype());
}

Value sigmoid_of(OnnxNode& /*n*/, Value x) { return sigmoid(x); }
Value global_average_of(OnnxNode& /*n*/, Value x) {
  return reduce_mean(x, iota(2, x.rank()), kKeepDims);
}
Value mean_of(OnnxNode& n, Value x) {
  return reduce_mean(x, n.ints("axes"), n.flag("keepdims", true));
}

Value leaky_relu_of(OnnxNode& n, Value x) {
  return activation(Activation::Kind::kLeakyRelu, x, n.real("alpha", 0.01));
}

Value softmax_of(OnnxNode& n, Value x) {
  const int64_t axis = n.integer("axis", -1);
  return n.integer("opset") < 13 ? flattened_softmax(x, axis) : softmax(x, axis);
}

Results qlinear_concat(OnnxNode& n) {
  Values parts;
  for (size_t first = 2; n[first]; first += 3) parts.push_back(real_input(n, first));
  return quantized_output(n, concat(parts, n.integer("axis")), 0, n[2].dtype());
}

Results qlinear_where(OnnxNode& n) {
  return quantized_output(n, select(n[0], real_input(n, 1), real_input(n, 4)), 7, n[1].dtype());
}

}  // namespace

Value dequantize_packed(Value data, Value scales, Value zeros, int64_t bits, const Dims& rows,
                        int64_t block) {
  const Values parts = packed_parts(data, scales, zeros, bits, rows);
  const auto fitted = [&](Value parameter) {
    return parameter.rank() == 0 ? parameter : in_whole_blocks(parameter, parts[0], -1, block);
  };
  return dequantize(parts[0], fitted(parts[1]), fitted(parts[2]));
}

Importers quantize_importers() {
  return {
      {"ConvInteger", 10, conv_integer},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize},
      {"MatMulInteger", 10, matmul_integer},
      {"QLinearConv", 10, qlinear_conv},
      {"QLinearMatMul", 10, qlinear_matmul},
      {"QuantizeLinear", 10, quantize_linear},
      {"com.microsoft.DequantizeLinear", 1, dequantize_linear},
      {"com.microsoft.DynamicQuantizeLSTM", 1, dynamic_quantize_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", 1, dynamic_quantize_matmul},
      {"com.microsoft.GatherBlockQuantized", 1, gather_block_quantized},
      {"com.microsoft.MatMulBnb4", 1, matmul_bnb4},
      {"com.microsoft.MatMulIntegerToFloat", 1, matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", 1, matmul_nbits},
      {"com.microsoft.QAttention", 1, quantized_attention},
      {"com.microsoft.QGemm", 1, qgemm},
      {"com.microsoft.QLinearAdd", 1, qlinear_binary<Binary::Kind::kAdd>},
      {"com.microsoft.QLinearAveragePool", 1, qlinear_unary<average_pool>},
      {"com.microsoft.QLinearConcat", 1, qlinear_concat},
      {"com.microsoft.QLinearConv", 1, qlinear_conv},
      {"com.microsoft.QLinearGlobalAveragePool", 1, qlinear_unary<global_average_of>},
      {"com.microsoft.QLinearLeakyRelu", 1, qlinear_unary<leaky_relu_of>},
      {"com.microsoft.QLinearMul", 1, qlinear_binary<Binary::Kind::kMul>},
      {"com.microsoft.QLinearReduceMean", 1, qlinear_unary<mean_of>},
      {"com.microsoft.QLinearSigmoid", 1, qlinear_unary<sigmoid_of>},
      {"com.microsoft.QLinearSoftmax", 1, qlinear_unary<softmax_of>},
      {"com.microsoft.QLinearWhere", 1, qlinear_where},
      {"com.microsoft.QuantizeLinear", 1, quantize_linear},
  };
}

}  // namespace pippin::onnx
