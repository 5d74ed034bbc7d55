// Ops that make, rearrange, pick or place elements.
#include "ops/shape.h"

#include "base/checked.h"
#include "base/choice.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/program/read/operation.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/recurrent.h"
#include "ops/sizes.h"
#include "ops/transformer.h"

namespace pippin::coreml {
namespace {

Value read_identity(const Operation& op) { return op.input("x"); }
Value read_shape(const Operation& op) { return op.b.add(ShapeOf{DType::kInt32}, op.input("x")); }
Value read_expand_dims(const Operation& op) { return unsqueeze(op.input("x"), op.ints("axes")); }
Value read_flatten2d(const Operation& op) {
  return flatten_2d(op.input("x"), op.integer("axis", 1));
}
Value read_stack(const Operation& op) { return stack(op.inputs("values"), op.integer("axis")); }
Value read_tile(const Operation& op) { return op.b.add(Tile{}, op.input("x"), op.sizes("reps")); }
Value read_non_zero(const Operation& op) { return op.b.add(NonZero{DType::kInt32}, op.input("x")); }

Value read_transpose(const Operation& op) {
  const Value x = op.input("x");
  return transpose(x, resolve_axes(op.ints("perm"), x.rank()));
}

Value read_squeeze(const Operation& op) {
  const Value x = op.input("x");
  if (!op.has("axes")) return squeeze_all(x);
  Ints axes = op.ints("axes");
  std::erase_if(axes, [&](int64_t axis) { return !may_equal(x.dim(axis), 1); });
  return squeeze(x, axes);
}

/// `wanted`, where each 0 stands for the size that x has at the same position from the end.
Value with_zeros_copied(Value wanted, Value x) {
  require_rank(wanted, 1, "a shape");
  const int64_t length = wanted.dim(0).value();
  const Contents contents = wanted.contents();
  const auto may_be_zero = [](const std::optional<Dim>& size) {
    return !size || may_equal(*size, 0);
  };
  if (std::none_of(contents.begin(), contents.end(), may_be_zero)) return wanted;
  const Dims own = chain(Dims(std::max<int64_t>(length - x.rank(), 0), 1), x.shape());
  return select(equal(wanted, 0), sizes(x.builder(), sublist(own, std::ssize(own) - length)),
                wanted);
}

Value read_reshape(const Operation& op) {
  const Value x = op.input("x");
  if (op.input("shape").size() == 0) return reshape(x, {});
  const Value wanted = op.sizes("shape");
  const bool has_zero = contains(wanted.contents(), std::optional<Dim>(0));
  require(!has_zero || op.spec >= kIos17 || wanted.dim(0) == x.rank(),
          "before ios17, a shape with a 0 must have the rank of {}", x.type());
  return op.b.add(Reshape{}, x, with_zeros_copied(wanted, x));
}

Value read_reshape_like(const Operation& op) {
  const Values references = op.inputs("ref_tensors");
  const auto entry = [&](std::string_view name, size_t i) {
    const Values list = op.inputs(name);
    require(list.size() == references.size() && list[i].size() == 1,
            "expects one of '{}' for each reference", name);
    return list[i].ints(name).front();
  };
  Dims shape;
  for (size_t i = 0; i < references.size(); ++i) {
    const int64_t rank = references[i].rank();
    const auto slot = [&](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t end = slot(entry("ends", i));
    shape = chain(shape, sublist(references[i].shape(), slot(entry("begins", i)),
                                 entry("end_masks", i) != 0 ? rank : end));
  }
  return reshape(op.input("x"), shape);
}

Value read_concat(const Operation& op) {
  Values parts = op.inputs("values");
  for (Value& part : parts) part = with_rank(part, std::max<int64_t>(part.rank(), 1));
  const int64_t axis = op.integer("axis");
  return op.flag("interleave") ? interleave(parts, axis) : concat(parts, axis);
}

Values read_split(const Operation& op) {
  const Value x = op.input("x");
  const int64_t axis = op.integer("axis");
  const int64_t count = op.integer("num_splits", std::ssize(op.declared));
  require(count == std::ssize(op.declared), "has {} outputs for {} parts", op.declared.size(),
          count);
  if (!op.has("split_sizes")) return split_evenly(x, axis, count);
  return split(x, axis, to_dims(op.ints("split_sizes")));
}

Value read_reverse(const Operation& op) {
  const Value x = op.input("x");
  return reverse(x, op.ints("axes", iota(0, x.rank())));
}

Value read_reverse_sequence(const Operation& op) {
  return reverse_sequences(op.input("x"), op.input("lengths"), op.integer("seq_axis", 0),
                           op.integer("batch_axis", 0));
}

StridedSlice slicing(const Operation& op) {
  return {op.sizes("begin"),         op.sizes("end"),         op.ints("stride", {}),
          op.ints("begin_mask", {}), op.ints("end_mask", {}), op.ints("squeeze_mask", {})};
}

Value read_slice_by_index(const Operation& op) { return strided_slice(op.input("x"), slicing(op)); }

Value read_slice_by_size(const Operation& op) {
  const Value x = op.input("x");
  const Value size = op.sizes("size");
  const Value begin = wrap_negative(op.sizes("begin"), shape_of(x));
  return strided_slice(x, {begin, select(less(size, 0), shape_of(x), begin + size)});
}

/// Whether the op fills a whole box at a computed offset, as a cache is updated.
bool updates_moving_box(const Operation& op) {
  const Value x = op.input("x");
  const Value update = op.input("update");
  const auto is_unset = [&](const char* mask) { return all_equal(op.ints(mask, {}), 0); };
  return op.input("begin").constant() == nullptr && x.type().is_static() &&
         update.type().is_static() && update.rank() == x.rank() &&
         all_equal(op.ints("stride", {}), 1) &&
         std::ranges::all_of(std::array{"begin_mask", "end_mask", "squeeze_mask"}, is_unset);
}

Value read_slice_update(const Operation& op) {
  const Value x = op.input("x");
  const Value update = op.input("update");
  if (updates_moving_box(op)) {
    const Value shape = shape_of(x);
    const auto corner = [&](const char* name) {
      return minimum(maximum(wrap_negative(op.sizes(name), shape), 0), shape);
    };
    return op.b.add(SliceUpdate{}, x, update, corner("begin"), corner("end"));
  }
  const Value slots = strided_slice(reshape(arange(op.b, x.size()), x.shape()), slicing(op));
  require(may_equal(update.size(), slots.size()), "an update {} does not suit the slice {}",
          update.type(), slots.shape());
  return reshape(
      scatter_slices({flatten(x), flatten(slots), flatten(update), Scatter::kUpdate, false}, 0),
      x.shape());
}

Value read_sliding_windows(const Operation& op) {
  return sliding_windows(op.input("x"), op.integer("axis"), op.integer("size"),
                         op.integer("stride", 1));
}

/// The amounts come in pairs, before and after, for the last axes.
Value read_pad(const Operation& op) {
  using enum Pad::Mode;
  const Value x = op.input("x");
  const Value amounts = op.sizes("pad");
  const int64_t count = amounts.size().value();
  require(count % 2 == 0 && count <= 2 * x.rank(), "{} amounts cannot pad {}", count, x.type());
  const Value pairs = pad_axis(reshape(amounts, {count / 2, 2}), 0, x.rank() - count / 2, 0);
  const auto mode =
      choose<Pad::Mode>("mode", op.text("mode", "constant"),
                        {{"constant", kConstant}, {"reflect", kReflect}, {"replicate", kEdge}});
  const Value value = op.b.scalar(op.number("constant_val", 0), x.dtype());
  return op.b.add(Pad{mode}, x, flatten(transpose(pairs, {1, 0})),
                  mode == kConstant ? value : Value());
}

Value fill_value(const Operation& op) {
  return op.has("value") ? op.input("value") : op.b.scalar(0, DType::kFloat32);
}

Value read_fill(const Operation& op) { return fill(op.sizes("shape"), fill_value(op)); }
Value read_fill_like(const Operation& op) {
  return fill(shape_of(op.input("ref_tensor")), fill_value(op));
}

Value read_range_1d(const Operation& op) {
  const auto scalar = [&](std::string_view name) { return reshape(op.wide(name), {}); };
  return op.b.add_node(Range{}, {scalar("start"), scalar("end"), scalar("step")}).front();
}

Value read_band_part(const Operation& op) {
  return band_part(op.input("x"), op.integer("lower", -1), op.integer("upper", -1));
}

Value read_one_hot(const Operation& op) {
  const Value indices = op.input("indices");
  const int64_t axis = resolve_axis(op.integer("axis", -1), indices.rank() + 1);
  const Value on = op.has("on_value") ? op.input("on_value") : op.b.scalar(1, DType::kInt32);
  const Value off = op.has("off_value") ? op.input("off_value") : op.b.scalar(0, on.dtype());
  return select(one_hot(indices, reshape(op.input("one_hot_vector_size"), {}), axis), on, off);
}

Values read_topk(const Operation& op) {
  op.ignore("sort");  // Sorted order is one of those allowed.
  const Values best =
      top_k(op.input("x"), op.integer("k", 1), op.integer("axis", -1), !op.flag("ascending"));
  const Value positions = cast(best[1], op.dtype("output_indices_dtype", "int32"));
  return op.flag("return_indices", true) ? Values{best[0], positions} : Values{best[0]};
}

Value read_argsort(const Operation& op) {
  const Value x = op.input("x");
  const int64_t axis = op.integer("axis", -1);
  return cast(top_k(x, x.dim(axis), axis, !op.flag("ascending"))[1], DType::kInt32);
}

/// Whether negative indices count from the end. An index out of range always stops the executor.
bool wraps(const Operation& op) {
  op.ignore("validate_indices");
  return op.spec < kIos17;
}

Value read_gather(const Operation& op) {
  const Value x = op.input("x");
  const int64_t axis = resolve_axis(op.integer("axis", 0), x.rank());
  return op.b.add(Gather{axis, op.integer("batch_dims", 0), wraps(op)}, x, op.sizes("indices"));
}

Value read_gather_along_axis(const Operation& op) {
  const Value x = op.input("x");
  const int64_t axis = resolve_axis(op.integer("axis", 0), x.rank());
  return op.b.add(GatherElements{axis, wraps(op)}, x, op.sizes("indices"));
}

Value read_gather_nd(const Operation& op) {
  const Value x = op.input("x");
  return op.b.add(GatherNd{op.integer("batch_dims", 0), wraps(op)}, x, op.sizes("indices"));
}

Scattering scattering(const Operation& op) {
  using enum Scatter;
  const auto mode = choose<Scatter>("mode", op.text("mode", "add"),
                                    {{"update", kUpdate},
                                     {"add", kAdd},
                                     {"sub", kSub},
                                     {"mul", kMul},
                                     {"div", kDiv},
                                     {"max", kMax},
                                     {"min", kMin}});
  return {op.wide("data"), op.sizes("indices"), op.wide("updates"), mode, wraps(op)};
}

Value read_scatter(const Operation& op) {
  return scatter_slices(scattering(op), op.integer("axis", 0));
}
Value read_scatter_along_axis(const Operation& op) {
  return scatter_elements(scattering(op), op.integer("axis", 0));
}
Value read_scatter_nd(const Operation& op) { return scatter_nd(scattering(op)); }

}  // namespace

Importers shape_importers() {
  return {
      {"argsort", read_argsort},
      {"band_part", read_band_part},
      {"concat", read_concat},
      {"expand_dims", read_expand_dims},
      {"fill", read_fill},
      {"fill_like", read_fill_like},
      {"flatten2d", read_flatten2d},
      {"gather", read_gather},
      {"gather_along_axis", read_gather_along_axis},
      {"gather_nd", read_gather_nd},
      {"identity", read_identity},
      {"non_zero", read_non_zero},
      {"one_hot", read_one_hot},
      {"pad", read_pad},
      {"range_1d", read_range_1d},
      {"reshape", read_reshape},
      {"reshape_like", read_reshape_like},
      {"reverse", read_reverse},
      {"reverse_sequence", read_reverse_sequence},
      {"scatter", read_scatter},
      {"scatter_along_axis", read_scatter_along_axis},
      {"scatter_nd", read_scatter_nd},
      {"shape", read_shape},
      {"slice_by_index", read_slice_by_index},
      {"slice_by_size", read_slice_by_size},
      {"slice_update", read_slice_update},
      {"sliding_windows", read_sliding_windows},
      {"split", read_split},
      {"squeeze", read_squeeze},
      {"stack", read_stack},
      {"tile", read_tile},
      {"topk", read_topk},
      {"transpose", read_transpose},
  };
}

}  // namespace pippin::coreml
