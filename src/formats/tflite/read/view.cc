#include "formats/tflite/read/view.h"

#include <cmath>

#include "base/checked.h"
#include "base/lists.h"

namespace pippin::tflite {
namespace {

// clang-format off
constexpr std::string_view kBuiltinNames[] = {
  /*   0 */ "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D",
            "DEPTH_TO_SPACE", "DEQUANTIZE", "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED",
  /*  10 */ "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION",
            "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU",
  /*  20 */ "RELU_N1_TO_1", "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX",
            "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS",
  /*  30 */ "SKIP_GRAM", "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD",
            "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND",
            "TRANSPOSE",
  /*  40 */ "MEAN", "SUB", "DIV", "SQUEEZE", "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE",
            "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2", "SPLIT",
  /*  50 */ "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM",
            "ARG_MAX", "MINIMUM", "LESS", "NEG",
  /*  60 */ "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE", "SIN",
            "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE",
  /*  70 */ "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW",
            "ARG_MIN",
  /*  80 */ "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT",
            "LOGICAL_AND", "LOGICAL_NOT", "UNPACK", "REDUCE_MIN",
  /*  90 */ "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD", "RANGE",
            "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE",
  /* 100 */ "MIRROR_PAD", "ABS", "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND",
            "COS", "WHERE",
  /* 110 */ "RANK", "ELU", "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG",
            "ROUND", "HARD_SWISH", "IF", "WHILE",
  /* 120 */ "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2",
            "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
            "CALL_ONCE",
  /* 130 */ "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE",
            "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE",
  /* 140 */ "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE",
            "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM",
            "MULTINOMIAL",
  /* 150 */ "GELU", "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD",
            "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM", "ATAN2", "UNSORTED_SEGMENT_MIN", "SIGN",
            "BITCAST",
  /* 160 */ "BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_LOGISTIC", "STABLEHLO_ADD", "STABLEHLO_DIVIDE",
            "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_RESHAPE", "STABLEHLO_CLAMP",
            "STABLEHLO_CONCATENATE",
  /* 170 */ "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CONVOLUTION", "STABLEHLO_SLICE",
            "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE", "STABLEHLO_ABS", "STABLEHLO_AND",
            "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL", "STABLEHLO_FLOOR",
  /* 180 */ "STABLEHLO_LOG", "STABLEHLO_MINIMUM", "STABLEHLO_NEGATE", "STABLEHLO_OR",
            "STABLEHLO_POWER", "STABLEHLO_REMAINDER", "STABLEHLO_RSQRT", "STABLEHLO_SELECT",
            "STABLEHLO_SUBTRACT", "STABLEHLO_TANH",
  /* 190 */ "STABLEHLO_SCATTER", "STABLEHLO_COMPARE", "STABLEHLO_CONVERT",
            "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE", "STABLEHLO_PAD",
            "STABLEHLO_IOTA", "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SORT",
  /* 200 */ "STABLEHLO_WHILE", "STABLEHLO_GATHER", "STABLEHLO_TRANSPOSE", "DILATE",
            "STABLEHLO_RNG_BIT_GENERATOR", "REDUCE_WINDOW", "STABLEHLO_COMPOSITE",
            "STABLEHLO_SHIFT_LEFT", "STABLEHLO_CBRT", "STABLEHLO_CASE",
};
// clang-format on

/// A count, then that many offsets and one for the end, then the characters.
Tensor strings_from(const Shape& shape, Bytes bytes) {
  const int64_t count = element_count(shape);
  require(count <= std::ssize(bytes) / 4 - 2, "the table of strings is cut short");
  const Ints header =
      Tensor::from_bytes(DType::kInt32, {count + 2}, bytes.first(4 * (count + 2))).to_ints();
  require(header[0] == count, "expects {} strings, got {}", count, header[0]);
  std::vector<std::string> strings;
  for (int64_t i = 1; i <= count; ++i) {
    require(0 <= header[i] && header[i] <= header[i + 1] && header[i + 1] <= std::ssize(bytes),
            "a string lies outside its buffer");
    strings.emplace_back(as_text(bytes.subspan(header[i], header[i + 1] - header[i])));
  }
  return Tensor::from_strings(shape, strings);
}

/// Walks the tree of a sparse tensor, and copies each leaf to its place.
class Densifier {
 public:
  Densifier(const Sparsity& sparsity, const Tensor& leaves, const Shape& shape)
      : sparsity_(sparsity), leaves_(leaves), extents_(shape), strides_(strides_of(shape)) {
    const int64_t depth = std::ssize(shape) + std::ssize(sparsity.blocked_axes);
    require(depth <= kDeepest && std::ssize(sparsity.levels) == depth &&
                sorted(sparsity.order) == iota(0, depth),
            "the sparse layout does not suit the shape {}", shape);
    const Ints level_of = inverse_permutation(sparsity.order);
    for (const int64_t axis : sparsity.blocked_axes) {
      const int64_t block = sparsity.levels[level_of[extents_.size()]].size;
      require(0 <= axis && axis < std::ssize(shape) && block > 0 && extents_[axis] % block == 0,
              "the sparse blocks do not suit the shape {}", shape);
      extents_.push_back(block);
      strides_.push_back(strides_[axis]);
      extents_[axis] /= block;
      strides_[axis] *= block;
    }
    dense_ = Tensor::zeros(leaves.dtype(), shape);
  }

  Tensor run() {
    visit(0, 0, 0);
    return dense_;
  }

 private:
  static constexpr int64_t kDeepest = 64;

  void visit(size_t depth, int64_t parent, int64_t index) {
    if (depth == sparsity_.levels.size()) {
      require(parent < leaves_.size(), "a sparse tensor has too few elements");
      const int64_t width = byte_size(dense_.dtype());
      std::memcpy(&dense_.mutable_bytes()[index * width], &leaves_.bytes()[parent * width], width);
      return;
    }
    const Sparsity::Level& level = sparsity_.levels[depth];
    const int64_t extent = extents_[sparsity_.order[depth]];
    const int64_t stride = strides_[sparsity_.order[depth]];
    if (level.is_dense) {
      require(level.size == extent, "a dense axis of {} is said to have {}", extent, level.size);
      for (int64_t i = 0; i < extent; ++i)
        visit(depth + 1, parent * extent + i, index + i * stride);
      return;
    }
    require(parent + 1 < std::ssize(level.segments), "a sparse tensor has too few segments");
    for (int64_t i = level.segments[parent]; i < level.segments[parent + 1]; ++i) {
      require(0 <= i && i < std::ssize(level.indices) && 0 <= level.indices[i] &&
                  level.indices[i] < extent,
              "an index of a sparse tensor is out of range");
      visit(depth + 1, i, index + level.indices[i] * stride);
    }
  }

  const Sparsity& sparsity_;
  const Tensor& leaves_;
  Ints extents_;
  Ints strides_;
  Tensor dense_;
};

}  // namespace

std::string builtin_name(int code) {
  if (0 <= code && code < std::ssize(kBuiltinNames)) return std::string(kBuiltinNames[code]);
  return fmt::format("BUILTIN_{}", code);
}

void set_quantization(TensorView& tensor, const std::vector<float>& scales, Ints zeros,
                      int64_t axis) {
  // Converters leave a scale of 0, or a range alone, on tensors that hold plain numbers.
  if (!is_integer(tensor.dtype) || all_equal(scales, 0.0F)) return;
  for (const float scale : scales) {
    require(std::isfinite(scale) && scale >= 0, "{} is not a valid scale", scale);
  }
  Shape shape(tensor.shape.size(), 1);
  if (scales.size() > 1) {
    if (shape.size() == 1) axis = 0;  // Old files give a bias the axis of its filter.
    require(0 <= axis && axis < std::ssize(shape) && tensor.shape[axis] == std::ssize(scales),
            "{} scales do not suit axis {} of {}", scales.size(), axis, tensor.shape);
    shape[axis] = std::ssize(scales);
  }
  tensor.quantization = {Tensor::of(shape, scales), std::nullopt};
  if (all_equal(zeros, 0)) return;
  if (zeros.size() == 1) zeros = Ints(scales.size(), zeros[0]);
  const Tensor zero = Tensor::of(shape, zeros).cast(tensor.dtype);
  require(zero.to_ints() == zeros, "a zero point is out of range for {}", tensor.dtype);
  tensor.quantization->zero = zero;
}

Constant dense_data(const TensorView& tensor, FileRef file, Bytes bytes) {
  const DType dtype = tensor.dtype;
  if (dtype == DType::kString) return strings_from(tensor.shape, bytes);
  const int bits = dtype == DType::kBool ? 8 : bit_width(dtype);
  const int64_t needed = checked_add(checked_mul(element_count(tensor.shape), bits), 7) / 8;
  require(needed <= std::ssize(bytes), "{}{} needs {} bytes, but has {}", dtype, tensor.shape,
          needed, bytes.size());
  bytes = bytes.first(needed);
  if (dtype == DType::kBool) {
    return Constant::mapped(DType::kUInt8, tensor.shape, std::move(file), bytes).cast(dtype);
  }
  if (bits >= 8) return Constant::mapped(dtype, tensor.shape, std::move(file), bytes);
  return Constant::deferred(dtype, tensor.shape, [file, bytes, dtype, shape = tensor.shape] {
    Tensor elements(dtype, shape);
    unpack_bits(bytes, bit_width(dtype), !is_unsigned(dtype), elements.mutable_bytes());
    return elements;
  });
}

Constant sparse_data(const TensorView& tensor, FileRef file, Bytes bytes, Sparsity sparsity) {
  refuse_unless(is_number(tensor.dtype), "sparse tensors of {} are not supported", tensor.dtype);
  const TensorView list{.dtype = tensor.dtype,
                        .shape = {std::ssize(bytes) * 8 / bit_width(tensor.dtype)}};
  const Constant leaves = dense_data(list, std::move(file), bytes);
  const auto densify = [leaves, sparsity = std::move(sparsity), shape = tensor.shape] {
    const Tensor loaded = leaves.load();
    return Densifier(sparsity, loaded, shape).run();
  };
  return Constant::deferred(tensor.dtype, tensor.shape, densify, {leaves});
}

}  // namespace pippin::tflite
