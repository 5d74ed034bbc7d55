// Quantisation, and the constexpr ops that expand compressed weights. The builder folds their
// formulas lazily, so nothing is expanded before it is needed.
#include <bit>

#include "formats/coreml/container/versions.h"
#include "formats/coreml/program/read/operation.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

constexpr DType kPosition = DType::kInt32;

/// (data - offset) * scale, by blocks. The offset may be null, and need not be whole.
Value shift_and_scale(Value data, Value scale, Value offset) {
  if (is_integer(data.dtype()) && (!offset || offset.dtype() == data.dtype())) {
    return data.builder().add(Dequantize{}, data, scale, offset);
  }
  const auto spread = [&](Value parameter) {
    return spread_blocks(cast(parameter, DType::kFloat32), data);
  };
  const Value real = cast(data, DType::kFloat32);
  return cast((offset ? real - spread(offset) : real) * spread(scale), scale.dtype());
}

/// Either of the scale and the zero point may be a scalar while the other runs along the axis.
Value dequantize_along(const Operation& op, Value data) {
  Value scale = op.input("scale");
  const Value zero = op.optional("zero_point");
  if (zero && zero.size() != 1) scale = expand(scale, zero.shape());
  const int64_t axis = op.integer("axis", 0);
  if (!zero || zero.dtype() == data.dtype()) return dequantize(data, scale, zero, axis);
  const auto spread = [&](Value parameter) {
    return along(flatten(expand(parameter, scale.shape())), axis, data.rank());
  };
  return shift_and_scale(data, spread(scale), spread(zero));
}

Value read_dequantize(const Operation& op) { return dequantize_along(op, op.input("input")); }
Value read_constexpr_affine_dequantize(const Operation& op) {
  return dequantize_along(op, op.input("quantized_data"));
}

Value read_quantize(const Operation& op) {
  const Value x = op.wide("input");
  return quantize(x, op.wide("scale"), op.optional("zero_point"), op.dtype("output_dtype"),
                  op.integer("axis", 0));
}

Value read_constexpr_cast(const Operation& op) {
  return cast(op.input("source_val"), op.dtype("output_dtype"));
}

Value read_constexpr_blockwise_shift_scale(const Operation& op) {
  return shift_and_scale(op.input("data"), op.input("scale"), op.optional("offset"));
}

/// Before ios18, fields narrower than a byte come packed in a vector of bytes.
Value unpacked(const Operation& op, std::string_view name, int bits) {
  const Shape shape = op.ints("shape");
  const Constant* packed = op.input(name).constant();
  require(packed != nullptr && packed->dtype() == DType::kUInt8 &&
              packed->size() == ceil_div(Dim(element_count(shape)) * bits, 8).value(),
          "'{}' does not hold {} fields of {} bits", name, shape, bits);
  const auto unpack = [source = *packed, shape, bits] {
    Tensor fields(DType::kUInt8, shape);
    unpack_bits(source.load().bytes(), bits, false, fields.mutable_bytes());
    return fields;
  };
  return op.b.constant(Constant::deferred(DType::kUInt8, shape, unpack, {*packed}));
}

/// `tables` is [groups along each axis of `indices`..., entries, vector size].
Value look_up(const Operation& op, Value indices, Value tables) {
  require_rank(tables, indices.rank() + 2, "a lookup table");
  const Dims groups = sublist(tables.shape(), 0, indices.rank());
  const Value starts =
      reshape(arange(op.b, product(groups), kPosition), groups) * tables.dim(-2).value();
  const Value rows = cast(indices, kPosition) + spread_blocks(starts, indices);
  const Value vectors = gather_in_range(flatten_2d(tables, tables.rank() - 1), rows, 0);
  const int64_t axis =
      resolve_axis(tables.dim(-1) == 1 ? op.integer("vector_axis", 0) : op.integer("vector_axis"),
                   indices.rank());
  return merge_axes(move_axis(vectors, indices.rank(), axis + 1), axis, axis + 2);
}

/// Null unless the tables hold single numbers, and vary along the first axis at most.
Value as_palette(Value indices, Value tables) {
  if (tables.rank() != indices.rank() + 2 || indices.rank() == 0 || !is_float(tables.dtype()) ||
      tables.size() != tables.dim(0) * tables.dim(-2))
    return {};
  const Dims shape =
      tables.dim(0) == 1 ? Dims{tables.dim(-2)} : Dims{tables.dim(0), tables.dim(-2)};
  return indices.builder().add(Palette{}, cast(indices, DType::kUInt8), reshape(tables, shape));
}

Value read_constexpr_lut_to_dense(const Operation& op) {
  const Value table = op.input("lut");
  if (op.spec >= kIos18) {
    const Value palette = as_palette(op.input("indices"), table);
    if (palette) op.ignore("vector_axis");
    return palette ? palette : look_up(op, op.input("indices"), table);
  }
  const auto entries = static_cast<uint64_t>(table.size().value());
  require(std::has_single_bit(entries) && 2 <= entries && entries <= 256,
          "a lookup table cannot have {} entries", entries);
  const Value indices = unpacked(op, "indices", std::countr_zero(entries));
  return is_float(table.dtype()) ? op.b.add(Palette{}, indices, flatten(table))
                                 : gather_in_range(table, cast(indices, kPosition), 0);
}

/// The elements of `values` in turn where `mask` is set, and zero elsewhere.
Value densified(Value values, Value mask) {
  const Value marks = cast(flatten(mask), kPosition);
  const Value positions = mask.builder().add(CumSum{0}, marks) * marks;
  return reshape(gather_in_range(pad_axis(values, 0, 1, 0), positions, 0), mask.shape());
}

/// The reverse: the mask, and the elements of `dense` where it is set.
Values sparsified(Value dense, Value mask) {
  const Tensor marks = mask.tensor("the mask").cast(DType::kBool);
  Ints positions;
  for (int64_t i = 0; i < marks.size(); ++i) {
    if (marks.data<bool>()[i]) positions.push_back(i);
  }
  return {mask, gather(flatten(dense), positions, 0)};
}

Value read_constexpr_sparse_to_dense(const Operation& op) {
  return densified(op.input("nonzero_data"),
                   op.spec >= kIos18 ? op.input("mask") : unpacked(op, "mask", 1));
}

Values read_constexpr_lut_to_sparse(const Operation& op) {
  const Value mask = op.input("indices_mask");
  const Value tables = op.input("lut");
  const Value dense =
      look_up(op, densified(cast(op.input("indices_nonzero_data"), kPosition), mask), tables);
  return sparsified(dense, repeat_each(mask, op.integer("vector_axis", 0), tables.dim(-1)));
}

Values read_constexpr_sparse_blockwise_shift_scale(const Operation& op) {
  const Value mask = op.input("data_mask");
  const Value data = densified(cast(op.input("nonzero_data"), DType::kFloat32), mask);
  return sparsified(shift_and_scale(data, op.input("scale"), op.optional("offset")), mask);
}

}  // namespace

Importers compression_importers() {
  return {
      {"constexpr_affine_dequantize", read_constexpr_affine_dequantize},
      {"constexpr_blockwise_shift_scale", read_constexpr_blockwise_shift_scale},
      {"constexpr_cast", read_constexpr_cast},
      {"constexpr_lut_to_dense", read_constexpr_lut_to_dense},
      {"constexpr_lut_to_sparse", read_constexpr_lut_to_sparse},
      {"constexpr_sparse_blockwise_shift_scale", read_constexpr_sparse_blockwise_shift_scale},
      {"constexpr_sparse_to_dense", read_constexpr_sparse_to_dense},
      {"dequantize", read_dequantize},
      {"quantize", read_quantize},
  };
}

}  // namespace pippin::coreml
