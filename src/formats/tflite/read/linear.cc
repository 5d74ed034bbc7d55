// Matrix products, reductions and normalisations.
#include "ops/linear.h"

#include <cmath>
#include <numbers>

#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/norm.h"
#include "ops/reduce.h"

namespace pippin::tflite {
namespace {

Value read_fully_connected(const Operation& op) {
  refuse_unless(op.options().integer("weights_format") == 0, "shuffled weights are not supported");
  const Value weight = op.input(1);
  require_rank(weight, 2, "weights");
  Value x = op.input(0);
  if (!op.options().flag("keep_num_dims")) {
    x = reshape(x, {floor_div(x.size(), weight.dim(1)), weight.dim(1)});
  }
  const Value bias = op.bias(2);
  return op.activate(linear(x, weight, bias ? flatten(bias) : bias));
}

Value read_batch_matmul(const Operation& op) {
  const MatMul product{op.options().flag("adj_x"), op.options().flag("adj_y")};
  return op.builder().add(product, op.input(0), op.input(1));
}

/// [2, size, bins]: the real and imaginary parts of a discrete Fourier transform's matrix.
Value fourier_basis(Builder& b, int64_t size, int64_t bins) {
  return b.constant(Constant::deferred(DType::kFloat32, {2, size, bins}, [size, bins] {
    std::vector<float> basis(2 * size * bins);
    for (int64_t i = 0; i < size * bins; ++i) {
      const double turns =
          static_cast<double>(i / bins * (i % bins) % size) / static_cast<double>(size);
      basis[i] = static_cast<float>(std::cos(2 * std::numbers::pi * turns));
      basis[size * bins + i] = static_cast<float>(-std::sin(2 * std::numbers::pi * turns));
    }
    return Tensor::vector(basis);
  }));
}

Value read_rfft2d(const Operation& op) {
  constexpr int64_t kLongest = 8192;
  const Ints lengths = op.indices(1).ints("the lengths");
  require(lengths.size() == 2 && lengths[0] > 0 && lengths[1] > 0, "{} are not two lengths",
          lengths);
  refuse_unless(std::max(lengths[0], lengths[1]) <= kLongest, "lengths above {} are not supported",
                kLongest);
  Value x = op.input(0);
  for (const int64_t axis : {-2, -1}) x = pad_axis(x, axis, 0, lengths[axis + 2] - x.dim(axis));
  const Value across = fourier_basis(op.builder(), lengths[1], lengths[1] / 2 + 1);
  const Value real = matmul(x, take(across, 0, 0));
  const Value imaginary = matmul(x, take(across, 0, 1));
  if (lengths[0] == 1) return stack({real, imaginary}, 0);
  const Value down = fourier_basis(op.builder(), lengths[0], lengths[0]);
  const Value cosines = take(down, 0, 0);
  const Value sines = take(down, 0, 1);
  return stack({matmul(cosines, real) - matmul(sines, imaginary),
                matmul(cosines, imaginary) + matmul(sines, real)},
               0);
}

template <Reduce::Kind kKind>
Value read_reduce(const Operation& op) {
  const Value x = op.input(0);
  if (x.rank() == 0) return x;
  // An axis may be named twice.
  const Ints named = resolve_axes(op.indices(1).ints("the axes"), x.rank());
  const Ints axes = other_axes(other_axes(named, x.rank()), x.rank());
  const bool keep_dims = op.options().flag("keep_dims");
  if (kKind != Reduce::Kind::kMean || is_float(x.dtype())) return reduce(kKind, x, axes, keep_dims);
  const Value count = size_value(op.builder(), product(pick(x.shape(), axes)));
  return cast(reduce_sum(cast(x, DType::kInt64), axes, keep_dims) / count, x.dtype());
}

template <ArgReduce::Kind kKind>
Value read_arg_reduce(const Operation& op) {
  const Value x = op.input(0);
  const ArgReduce search{kKind, resolve_axis(op.integer(1, "the axis"), x.rank()), false,
                         op.output_dtype()};
  return op.builder().add(search, x.dtype() == DType::kBool ? cast(x, DType::kInt32) : x);
}

Value read_cumsum(const Operation& op) {
  const Value x = op.input(0);
  const CumSum sums{resolve_axis(op.integer(1, "the axis"), x.rank()),
                    op.options().flag("exclusive"), op.options().flag("reverse")};
  return op.builder().add(sums, x);
}

Value read_softmax(const Operation& op) {
  const double beta = op.options().real("beta");
  return softmax(beta == 1 ? op.input(0) : op.input(0) * beta, -1);
}

Value read_log_softmax(const Operation& op) { return log_softmax(op.input(0), -1); }

Value read_l2_normalization(const Operation& op) {
  constexpr double kSmallestNorm = 1e-6;
  const Value x = op.input(0);
  return op.activate(x / maximum(reduce(Reduce::Kind::kL2, x, {-1}, kKeepDims), kSmallestNorm));
}

}  // namespace

Importers linear_importers() {
  using enum Reduce::Kind;
  return {
      {"ARG_MAX", read_arg_reduce<ArgReduce::Kind::kMax>},
      {"ARG_MIN", read_arg_reduce<ArgReduce::Kind::kMin>},
      {"BATCH_MATMUL", read_batch_matmul},
      {"CUMSUM", read_cumsum},
      {"FULLY_CONNECTED", read_fully_connected},
      {"L2_NORMALIZATION", read_l2_normalization},
      {"LOG_SOFTMAX", read_log_softmax},
      {"MEAN", read_reduce<kMean>},
      {"REDUCE_ALL", read_reduce<kMin>},
      {"REDUCE_ANY", read_reduce<kMax>},
      {"REDUCE_MAX", read_reduce<kMax>},
      {"REDUCE_MIN", read_reduce<kMin>},
      {"REDUCE_PROD", read_reduce<kProd>},
      {"RFFT2D", {read_rfft2d, Importer::Style::kTakesComplex}},
      {"SOFTMAX", read_softmax},
      {"SUM", read_reduce<kSum>},
  };
}

}  // namespace pippin::tflite
