#include "formats/coreai/write/bodies.h"

#include "base/lists.h"

namespace pippin::coreai {
namespace {

using enum DType;

/// An op whose body has an argument for each operand.
Val with_body(Code& c, std::string name, const Vals& operands, const TensorType& result,
              const std::function<Val(Code&, const Vals&)>& body) {
  return c.with_region(std::move(name), operands, result, types_of(operands),
                       [&](Code& inner, const Vals& in) { return Vals{body(inner, in)}; });
}

Ints with_rank(const Ints& shape, size_t rank) {
  return chain(Ints(rank - shape.size(), 1), shape);
}

Ints broadcast_shape(const Ints& a, const Ints& b) {
  const size_t rank = std::max(a.size(), b.size());
  Ints shape = with_rank(a, rank);
  const Ints other = with_rank(b, rank);
  for (size_t i = 0; i < rank; ++i) {
    if (shape[i] == 1 || (shape[i] == kUnknownSize && other[i] != 1)) shape[i] = other[i];
  }
  return shape;
}

Ints broadcast_shape(const Vals& values) {
  Ints shape;
  for (const Val value : values) shape = broadcast_shape(shape, value->tensor.shape);
  return shape;
}

TensorType with_unknown_sizes(const TensorType& type) {
  return type.with_shape(Ints(type.rank(), kUnknownSize));
}

TensorType reduced(TensorType type, const Ints& axes) {
  for (const int64_t axis : axes) type.shape[axis] = 1;
  return type;
}

Val broadcast_shapes(Code& c, Val a, Val b) {
  const int64_t rank = std::max(a->tensor.shape[0], b->tensor.shape[0]);
  return c.primitive("broadcast_shapes", {a, b}, {kUInt32, {rank}});
}

/// For fixed sizes.
Val stretched(Code& c, Val x, const Ints& shape) {
  if (x->tensor.shape.size() < shape.size())
    x = c.reshape(x, with_rank(x->tensor.shape, shape.size()));
  Ints axes = iota(0, std::ssize(shape));
  std::erase_if(axes, [&](int64_t axis) { return x->tensor.shape[axis] == shape[axis]; });
  if (axes.empty()) return x;
  return c.primitive("broadcast_in_dims", {x, c.u32(pick(shape, axes)), c.i32(axes)},
                     x->tensor.with_shape(shape));
}

/// The sizes that two or three values broadcast to. Apple's tools fold only the first pair.
Val common_sizes(Code& c, const Vals& values) {
  Vals sizes;
  for (const Val value : values)
    sizes.push_back(value->tensor.rank() > 0 ? c.shape_of(value) : nullptr);
  if (sizes[0] != nullptr && sizes[1] != nullptr && values[0]->tensor.is_static() &&
      values[1]->tensor.is_static()) {
    sizes[0] = nullptr;
    sizes[1] = c.u32(broadcast_shape(sublist(values, 0, 2)));
  }
  std::erase(sizes, nullptr);
  Val common = nullptr;
  for (const Val own : sizes) common = common == nullptr ? own : broadcast_shapes(c, common, own);
  return common;
}

/// Each of the values in `shape`, which they broadcast to.
Vals broadcast_all(Code& c, Vals values, const Ints& shape) {
  const auto is_fixed = [](Val value) { return value->tensor.is_static(); };
  const bool becomes_fixed =
      !contains(shape, kUnknownSize) && !std::ranges::all_of(values, is_fixed);
  const Val sizes = becomes_fixed ? c.u32(shape) : common_sizes(c, values);
  for (Val& value : values) {
    if (value->tensor.is_static() && value->tensor.shape == shape) continue;
    value = c.primitive("broadcast_to", {value, sizes}, value->tensor.with_shape(shape));
  }
  return values;
}

Ints batch_of(Val matrices) {
  return sublist(matrices->tensor.shape, 0, matrices->tensor.rank() - 2);
}

/// Both in the one `batch`.
Vals broadcast_matrices(Code& c, Vals pair, const Ints& batch) {
  const auto is_fixed_match = [&](Val x) { return batch_of(x) == batch && x->tensor.is_static(); };
  if (batch.empty() || std::ranges::all_of(pair, is_fixed_match)) return pair;
  const Val axis = c.axis(0);
  const Val zero = c.i32({0});
  const Val one = c.i32({1});
  const auto part = [&](Val sizes, Val start, Val end, int64_t count) {
    return c.primitive("slice", {sizes, start, end, one}, {kUInt32, {count}});
  };
  const auto in_shape = [&](Val x, Val sizes) {
    const Ints shape = chain(batch, sublist(x->tensor.shape, x->tensor.rank() - 2));
    if (is_fixed_match(x)) return x;
    return c.primitive("broadcast_to", {x, sizes}, x->tensor.with_shape(shape));
  };
  const TensorType all_sizes(kUInt32, {std::ssize(batch) + 2});

  if (pair[0]->tensor.rank() == 2 || pair[1]->tensor.rank() == 2) {
    const size_t plain = pair[0]->tensor.rank() == 2 ? 0 : 1;
    const Val end = c.i32({std::ssize(batch)});
    const Vals sizes{c.shape_of(pair[0]), c.shape_of(pair[1])};
    const Val leading = part(sizes[1 - plain], zero, end, std::ssize(batch));
    pair[plain] =
        in_shape(pair[plain], c.primitive("concat", {axis, leading, sizes[plain]}, all_sizes));
    return pair;
  }
  Vals ends;
  for (const Val x : pair)
    ends = chain(ends, {c.i32({x->tensor.rank() - 2}), c.i32({x->tensor.rank()})});
  const Vals sizes{c.shape_of(pair[0]), c.shape_of(pair[1])};
  Vals leading;
  Vals trailing;
  for (const size_t i : {0, 1}) {
    leading.push_back(part(sizes[i], zero, ends[2 * i], pair[i]->tensor.rank() - 2));
    trailing.push_back(part(sizes[i], ends[2 * i], ends[2 * i + 1], 2));
  }
  const Val common = broadcast_shapes(c, leading[0], leading[1]);
  const Vals wanted{c.primitive("concat", {axis, common, trailing[0]}, all_sizes),
                    c.primitive("concat", {axis, common, trailing[1]}, all_sizes)};
  return {in_shape(pair[0], wanted[0]), in_shape(pair[1], wanted[1])};
}

/// The least or the greatest finite value. A double cannot hold that of a 64-bit integer.
Val extreme(Code& c, DType dtype, bool is_greatest) {
  if (is_greatest && dtype == kInt64) return c.constant(Tensor::of<int64_t>({}, {INT64_MAX}));
  if (is_greatest && dtype == kUInt64) return c.constant(Tensor::of<uint64_t>({}, {UINT64_MAX}));
  return c.scalar(is_greatest ? highest_value(dtype) : lowest_value(dtype), dtype);
}

DType working_type(DType dtype) { return dtype == kFloat16 ? kFloat32 : dtype; }

/// A primitive whose region takes what has been found so far, which is like `operands[2]`, and the
/// next element.
Val folding(Code& c, const char* name, const Vals& operands, const TensorType& result,
            const std::function<Val(Code&, Val, Val)>& step) {
  const TensorTypes arguments{operands[2]->tensor, operands[0]->tensor.with_shape({})};
  return c.with_region(
      name, operands, with_unknown_sizes(result), arguments,
      [&](Code& inner, const Vals& in) { return Vals{step(inner, in[0], in[1])}; });
}

Val reduce_along(Code& c, Reduction kind, Val x, Val axes, const TensorType& result) {
  struct Form {
    const char* op;
    const char* step;
    double start;
  };
  constexpr std::array<Form, 6> kForms{{{"reduce_sum_v1", "add", 0},
                                        {"reduce_product_v1", "mul", 1},
                                        {"reduce_min_v1", "minimum", 0},
                                        {"reduce_max_v1", "maximum", 0},
                                        {"all_v1", "bitwise_and", 1},
                                        {"any_v1", "bitwise_or", 0}}};
  const Form& form = kForms[static_cast<size_t>(kind)];
  return with_body(c, form.op, {x, axes}, result, [&](Code& body, const Vals& in) {
    const Val start =
        kind == Reduction::kMin || kind == Reduction::kMax
            ? extreme(body, result.dtype(), kind == Reduction::kMin)
            : body.scalar(form.start,
                          result.dtype() == kInt32 ? kInt64 : working_type(result.dtype()));
    return folding(
        body, "primitive.reduce_v1", {in[0], in[1], start}, result, [&](Code& step, Val a, Val b) {
          return step.primitive(form.step, {a, step.cast(b, a->tensor.dtype())}, a->tensor);
        });
  });
}

struct Affine {
  Val scale;
  Val zero;
  Val offset;
};

/// From the arguments of quantize or dequantize, in shapes that broadcast to the data's.
Affine spread(Code& c, const Vals& in) {
  if (in[1]->tensor.rank() == 0) return {in[1], in[2], in[3]};
  const int64_t rank = in[0]->tensor.rank();
  const Val sizes = c.shape_of(in[0]);
  const Val is_axis = arithmetic(c, "equal", c.i32(iota(0, rank)), in[4]);
  const Val is_other = c.primitive("not", {is_axis}, is_axis->tensor);
  const Vals factors{c.cast(is_axis, kUInt32), c.cast(is_other, kUInt32), c.u32(Ints(rank, 1))};
  const Vals terms{arithmetic(c, "mul", factors[0], sizes),
                   arithmetic(c, "mul", factors[1], factors[2])};
  const Val shape = arithmetic(c, "add", terms[0], terms[1]);
  const auto shaped = [&](Val x) {
    return c.primitive("reshape", {x, shape}, x->tensor.with_shape(Ints(rank, kUnknownSize)));
  };
  const Val zero = shaped(in[2]);
  return {shaped(in[1]), zero, shaped(in[3])};
}

Vals affine_operands(Code& c, Val x, Val scale, Val zero, int64_t axis) {
  const Tensor no_offset = Tensor::zeros(scale->tensor.dtype(), scale->tensor.shape);
  return {x, scale, zero, c.constant(no_offset), c.axis(axis)};
}

}  // namespace

Val arithmetic(Code& c, std::string_view name, Val x, Val y) {
  const bool compares = name.ends_with("equal") || name == "greater";
  const TensorType result(compares ? kBool : x->tensor.dtype(), broadcast_shape(Vals{x, y}));
  const auto body = [&](Code& inner, const Vals& in) {
    if (!x->tensor.is_static() || !y->tensor.is_static())
      return inner.primitive(name, broadcast_all(inner, in, result.shape), result);
    return inner.primitive(
        name, {stretched(inner, in[0], result.shape), stretched(inner, in[1], result.shape)},
        result);
  };
  return with_body(c, fmt::format("broadcasting_{}_v1", name), {x, y}, result, body);
}

Val where(Code& c, Val condition, Val x, Val y) {
  const TensorType result = x->tensor.with_shape(broadcast_shape(Vals{condition, x, y}));
  return with_body(c, "broadcasting_where_v1", {condition, x, y}, result,
                   [&](Code& body, const Vals& in) {
                     return body.primitive("where", broadcast_all(body, in, result.shape), result);
                   });
}

Val batch_matmul(Code& c, Val a, Val b) {
  const Ints batch = broadcast_shape(batch_of(a), batch_of(b));
  const int64_t rows = a->tensor.shape[a->tensor.rank() - 2];
  const TensorType result = a->tensor.with_shape(chain(batch, {rows, b->tensor.shape.back()}));
  return with_body(
      c, "broadcasting_batch_matmul_v1", {a, b}, result, [&](Code& body, const Vals& in) {
        return body.primitive("batch_matmul", broadcast_matrices(body, in, batch), result);
      });
}

Val relu(Code& c, Val x) {
  return with_body(c, "relu_v1", {x}, x->tensor, [&](Code& body, const Vals& in) {
    return arithmetic(body, "maximum", in[0], body.scalar(0, x->tensor.dtype()));
  });
}

Val sigmoid(Code& c, Val x) {
  return with_body(c, "sigmoid_v1", {x}, x->tensor, [&](Code& body, const Vals& in) {
    const Val zero = body.constant(Tensor::scalar(0, x->tensor.dtype()).reshaped({1}));
    const Val one = body.constant(Tensor::scalar(1, x->tensor.dtype()).reshaped({1}));
    const Val negated = arithmetic(body, "sub", zero, in[0]);
    const Val sum = arithmetic(body, "add", one, body.primitive("exp", {negated}, negated->tensor));
    return arithmetic(body, "divide", one, sum);
  });
}

Val softmax(Code& c, Val x, int64_t axis) {
  return with_body(c, "softmax_v1", {x, c.axis(axis)}, x->tensor, [&](Code& body, const Vals& in) {
    const Val axes = body.reshape(in[1], {1});
    const Val e = body.primitive("exp", {in[0]}, x->tensor);
    return arithmetic(body, "divide", e, reduce_along(body, Reduction::kSum, e, axes, x->tensor));
  });
}

Val reduce(Code& c, Reduction kind, Val x, const Ints& axes) {
  return reduce_along(c, kind, x, c.i32(axes), reduced(x->tensor, axes));
}

Val mean(Code& c, Val x, const Ints& axes) {
  const int64_t count = std::ssize(axes);
  const auto body = [&](Code& inner, const Vals& in) {
    const Val wide = inner.cast(in[0], working_type(x->tensor.dtype()));
    const Val sum =
        reduce_along(inner, Reduction::kSum, wide, in[1], with_unknown_sizes(wide->tensor));
    const Val sizes = inner.primitive(
        "gather_nd", {inner.shape_of(wide), inner.reshape(in[1], {count, 1})}, {kUInt32, {count}});
    const Val first = inner.i32({0});
    const Val total =
        reduce_along(inner, Reduction::kProduct, inner.cast(sizes, kUInt64), first, {kUInt64, {1}});
    const Val quotient = arithmetic(inner, "divide", sum, inner.cast(total, wide->tensor.dtype()));
    return inner.cast(quotient, x->tensor.dtype());
  };
  return with_body(c, "reduce_mean_v1", {x, c.i32(axes)}, reduced(x->tensor, axes), body);
}

Val argmax(Code& c, Val x, int64_t axis) {
  const TensorType result = reduced(x->tensor, {axis}).with_dtype(kUInt32);
  return with_body(c, "argmax_v1", {x, c.axis(axis)}, result, [&](Code& body, const Vals& in) {
    const Vals operands{in[0], in[1], extreme(body, x->tensor.dtype(), false),
                        body.scalar(0, kUInt32)};
    return folding(body, "primitive.reduce_index_v1", operands, result,
                   [](Code& step, Val best, Val candidate) {
                     return step.primitive("greater", {candidate, best}, {kBool, {}});
                   });
  });
}

Val tile(Code& c, Val x, Val repeats, const TensorType& result) {
  Ints new_axes;
  Ints raised;
  Ints repeated;
  for (const int64_t size : x->tensor.shape) {
    new_axes.push_back(std::ssize(raised));
    raised = chain(raised, {1, size});
    repeated = chain(repeated, {kUnknownSize, size});
  }
  return with_body(c, "tile_v2", {x, repeats}, result, [&](Code& body, const Vals& in) {
    const Val axes = body.i32(new_axes);
    const Val spaced = body.primitive("expand_dims", {in[0], axes}, result.with_shape(raised));
    const Val none = body.u32({});
    const Val counts = body.primitive("concat", {body.axis(0), none, in[1]}, repeats->tensor);
    const Val copies =
        body.primitive("broadcast_in_dims", {spaced, counts, axes}, result.with_shape(repeated));
    const Val shape = body.primitive("mul", {body.shape_of(in[0]), counts}, repeats->tensor);
    return body.primitive("reshape", {copies, shape}, with_unknown_sizes(result));
  });
}

Val quantize(Code& c, Val x, Val scale, Val zero, int64_t axis) {
  const DType to = zero->tensor.dtype();
  const DType real = working_type(x->tensor.dtype());
  const auto body = [&](Code& inner, const Vals& in) {
    const Affine affine = spread(inner, in);
    const Val wide = inner.cast(in[0], real);
    Val level = arithmetic(inner, "sub", wide, inner.cast(affine.offset, real));
    level = arithmetic(inner, "divide", level, inner.cast(affine.scale, real));
    level = inner.primitive("round", {level}, level->tensor);
    level = arithmetic(inner, "add", level, inner.cast(affine.zero, real));
    const Vals bounds{inner.scalar(lowest_value(to), real), inner.scalar(highest_value(to), real)};
    level = arithmetic(inner, "maximum", level, bounds[0]);
    return inner.cast(arithmetic(inner, "minimum", level, bounds[1]), to);
  };
  return with_body(c, "quantize_v2", affine_operands(c, x, scale, zero, axis),
                   x->tensor.with_dtype(to), body);
}

Val dequantize(Code& c, Val data, Val scale, Val zero, int64_t axis) {
  const DType to = scale->tensor.dtype();
  const DType real = working_type(to);
  const auto body = [&](Code& inner, const Vals& in) {
    const Affine affine = spread(inner, in);
    const Vals wide{inner.cast(in[0], real), inner.cast(affine.zero, real),
                    inner.cast(affine.scale, real)};
    const Val product =
        arithmetic(inner, "mul", arithmetic(inner, "sub", wide[0], wide[1]), wide[2]);
    return arithmetic(inner, "add", inner.cast(product, to), affine.offset);
  };
  return with_body(c, "dequantize_v2", affine_operands(c, data, scale, zero, axis),
                   data->tensor.with_dtype(to), body);
}

}  // namespace pippin::coreai
