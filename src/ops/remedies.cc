#include "ops/remedies.h"

#include <cmath>

#include "base/lists.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

constexpr int64_t kInt32ValueBits = 31;

Value power_of_two(Value exponent) {
  Ints powers;
  for (const int64_t bit : iota(0, kInt32ValueBits)) powers.push_back(int64_t{1} << bit);
  return gather_in_range(cast(exponent.builder().ints(powers), exponent.dtype()), exponent, 0);
}

/// For numbers that are not negative.
Value common_bits(Value x, Value y, int64_t bits) {
  const Value weights = power_of_two(arange(x.builder(), bits, x.dtype()));
  const auto digits = [&](Value v) { return mod(floor_divide(unsqueeze(v, {-1}), weights), 2); };
  return reduce_sum(digits(x) * digits(y) * weights, {-1});
}

Value bit_and(Value x, Value y, DType source) {
  if (is_unsigned(source))
    return common_bits(x, y, std::min<int64_t>(bit_width(source), kInt32ValueBits));
  // A negative number is the complement of one that is not, which De Morgan's laws undo.
  const Value x_sign = cast(less(x, 0), x.dtype());
  const Value y_sign = cast(less(y, 0), y.dtype());
  const Value u = maximum(x, -1 - x);
  const Value v = maximum(y, -1 - y);
  const Value both = common_bits(u, v, std::min<int64_t>(bit_width(source) - 1, kInt32ValueBits));
  const Value if_y_is_positive = both + x_sign * (v - both - both);
  const Value if_y_is_negative = (1 - x_sign) * (u - both) + x_sign * (-1 - u - (v - both));
  return (1 - y_sign) * if_y_is_positive + y_sign * if_y_is_negative;
}

/// A negative amount shifts every bit out, as one that is too large does.
Value shift(Binary::Kind kind, Value x, Value amount, int64_t bits) {
  const auto is_up_to = [&](int64_t most) {
    return cast(greater_equal(amount, 0) & less_equal(amount, most), x.dtype());
  };
  const int64_t most = std::min(bits - 1, kInt32ValueBits - 1);
  const Value steps = clip(amount, 0, static_cast<double>(most));
  if (kind == Binary::Kind::kShiftRight) {
    const Value sign_bits = cast(less(x, 0), x.dtype());
    return is_up_to(most) * (floor_divide(x, power_of_two(steps)) + sign_bits) - sign_bits;
  }
  if (bits <= kInt32ValueBits)
    return is_up_to(most) * mod(x, power_of_two(bits - steps)) * power_of_two(steps);
  const Value last_step = is_up_to(kInt32ValueBits) * 2 - is_up_to(most);
  return x * last_step * power_of_two(steps);
}

/// x, cut from a larger tensor at sizes that are computed at run time, along `axes` and wherever it
/// is empty. `zero` is such a size.
Value cut_at_run_time(Value x, const Ints& axes, Value zero) {
  if (!x.type().is_ranked()) return x;
  Builder& b = zero.builder();
  Value result = x;
  if (contains(x.shape(), 0)) {
    Dims shape = x.shape();
    std::ranges::replace(shape, Dim(0), Dim(2));
    result = full(b, shape, 0, x.dtype());
  }
  Ints cut;
  Ints ends;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) != 0 && !contains(axes, axis)) continue;
    // Apple's loader takes any slice of one element to have one.
    if (x.dim(axis) == 1) result = concat({result, result}, axis);
    cut.push_back(axis);
    ends.push_back(x.dim(axis).value());
  }
  if (cut.empty()) return x;
  const Slice op{cut, Ints(cut.size(), 1)};
  return b.add(op, result, b.ints(Ints(cut.size())), b.ints(ends) + zero);
}

/// The axes along which the two sides of an If give a result different fixed sizes.
Ints disputed_axes(const Node& node, size_t result) {
  const Type& one = node.regions[0].results[result].type();
  const Type& other = node.regions[1].results[result].type();
  if (!node.output(result).type().is_ranked()) return {};
  Ints axes = iota(0, one.rank());
  std::erase_if(axes, [&](int64_t axis) {
    const Dims sizes{one.shape()[axis], other.shape()[axis]};
    return !is_static(sizes) || sizes[0] == sizes[1];
  });
  return axes;
}

/// What a reduction of no elements gives.
double identity_of(Reduce::Kind kind, DType dtype) {
  switch (kind) {
    case Reduce::Kind::kProd: return 1;
    case Reduce::Kind::kMin: return is_float(dtype) ? INFINITY : highest_value(dtype);
    case Reduce::Kind::kMax:
    case Reduce::Kind::kLogSumExp: return is_float(dtype) ? -INFINITY : lowest_value(dtype);
    case Reduce::Kind::kMean: return NAN;
    default: return 0;
  }
}

/// The sizes that a gather's or scatter's indices count along.
Value indexed_sizes(const Node& node) {
  Builder& b = node.builder();
  const Value x = node.input(0);
  if (const auto* op = node.as<Gather>()) return size_value(b, x.dim(op->axis));
  if (const auto* op = node.as<GatherElements>()) return size_value(b, x.dim(op->axis));
  if (const auto* op = node.as<ScatterElements>()) return size_value(b, x.dim(op->axis));
  const int64_t first = node.as<GatherNd>() != nullptr ? node.as<GatherNd>()->batch_dims : 0;
  return sizes(b, sublist(x.shape(), first, first + node.input(1).dim(-1).value()));
}

/// As opposed to an index, a size or a condition.
bool is_data(const Node& node, size_t input) {
  if (node.as<Select>() != nullptr) return input != 0;
  const bool scatters = node.as<ScatterElements>() != nullptr || node.as<ScatterNd>() != nullptr;
  if (scatters || node.as<Pad>() != nullptr) return input != 1;
  const bool only_first =
      node.op.has(kMovesFirstInput) || node.as<TopK>() != nullptr || node.as<Resize>() != nullptr;
  return !only_first || input == 0;
}

}  // namespace

Values computed_in(DType dtype, const Node& node) {
  const DType own = node.input(is_data(node, 0) ? 0 : 1).dtype();
  Values inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && is_data(node, i) && inputs[i].dtype() == own)
      inputs[i] = cast(inputs[i], dtype);
  }
  Values results = node.builder().add_node(node.op, inputs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], node.output(i).dtype());
  return results;
}

Values without_empty_inputs(const Node& node) {
  Builder& b = node.builder();
  const Value y = node.output();
  if (node.as<ScatterElements>() != nullptr || node.as<ScatterNd>() != nullptr) {
    return {node.input(0)};
  }
  if (const auto* op = node.as<Reduce>()) {
    return {full(b, y.shape(), identity_of(op->kind, y.dtype()), y.dtype())};
  }
  if (node.as<If>() != nullptr) return with_run_time_sizes(node);
  if (node.as<Random>() != nullptr) return {squeeze(b.add(node.op, b.ints({1})), {0})};
  if (node.as<MatMul>() != nullptr) return {full(b, y.shape(), 0, y.dtype())};
  if (const auto* op = node.as<Pad>(); op != nullptr && op->mode == Pad::Mode::kConstant) {
    return {expand(node.input(2) ? node.input(2) : b.scalar(0, y.dtype()), y.shape())};
  }
  return node.op.decompose(node);
}

Values with_run_time_sizes(const Node& node) {
  Builder& b = node.builder();
  Values results = node.outputs();
  Ints kept;
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    if (results[i].type().is_static() && results[i].size() == 0) {
      results[i] = b.constant(Tensor(results[i].dtype(), to_ints(results[i].shape())));
    } else {
      kept.push_back(i);
    }
  }
  if (kept.empty()) return results;
  const Value zero = minimum(cast(unsqueeze(node.input(0), {0}), DType::kInt64), 0);
  const Values branched = node.op.rebuild(node.inputs, [&](size_t side, const Values& none) {
    const Values all = copy_region(b, node.regions[side], none);
    Values given;
    for (const int64_t i : kept)
      given.push_back(cut_at_run_time(all[i], side == 0 ? disputed_axes(node, i) : Ints(), zero));
    return given;
  });
  for (size_t i = 0; i < kept.size(); ++i) results[kept[i]] = branched[i];
  return results;
}

bool gives_empty_tensor(const Node& node) {
  const auto is_empty = [](Value x) { return x.type().is_ranked() && contains(x.shape(), 0); };
  return std::ranges::any_of(node.regions, [&](const Graph& region) {
    return std::ranges::any_of(region.results, is_empty);
  });
}

bool has_disputed_sizes(const Node& node) {
  for (size_t i = 0; node.as<If>() != nullptr && i < node.results.size(); ++i) {
    if (!disputed_axes(node, i).empty()) return true;
  }
  return false;
}

Values without_base_two(const Node& node) {
  const Value exponent = node.input(1);
  // exp(y * ln 2) would miss whole powers by a rounding error, which a cast to integers shows.
  const Value result = is_float(exponent.dtype()) ? power(0.5, -exponent)
                                                  : binary(Binary::Kind::kShiftLeft, 1, exponent);
  return {expand(result, node.output().shape())};
}

bool is_cast_weight(Value x) {
  return x.produced_by<Cast>() != nullptr && is_float(x.dtype()) &&
         is_float(x.operand(0).dtype()) && is_weight(x.operand(0));
}

Values without_weight_casts(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    if (!is_cast_weight(input)) continue;
    const Node& stored = *input.operand(0).producer();
    // A narrower type may not hold a scale, so those weights are expanded.
    if (!holds_all_of(input.dtype(), stored.output().dtype())) {
      input = cast(stored.op.decompose(stored).at(0), input.dtype());
      continue;
    }
    Values parts = stored.inputs;
    parts[1] = cast(parts[1], input.dtype());  // The scale, or the palette's table.
    input = node.builder().add_node(stored.op, parts).front();
  }
  return node.builder().add_node(node.op, inputs);
}

Values with_choice_expanded(const Node& node) {
  Values inputs = node.inputs;
  Value& choice = inputs[inputs[1].scalar() ? 1 : 2];  // A number is the cheapest to repeat.
  choice = expand(choice, node.output().shape());
  return node.builder().add_node(node.op, inputs);
}

Values bits_by_arithmetic(const Node& node) {
  using enum Binary::Kind;
  const DType dtype = node.output().dtype();
  const DType wide = bit_width(dtype) < 32 ? DType::kInt32 : dtype;
  const Value x = cast(node.input(0), wide);
  const Value y = cast(node.input(1), wide);
  const Binary::Kind kind = node.as<Binary>()->kind;
  if (kind == kShiftLeft || kind == kShiftRight) {
    return {cast(shift(kind, x, y, bit_width(dtype)), dtype)};
  }
  const Value both = bit_and(x, y, dtype);
  if (kind == kBitAnd) return {cast(both, dtype)};
  return {cast((x - both) + (kind == kBitOr ? y : y - both), dtype)};
}

bool may_wrap(const Node& node) {
  for (const FieldRef& field : node.op.fields()) {
    if (field.name == "wraps")
      return *std::get<bool*>(field.target) && !is_nonnegative(node.input(1));
  }
  return false;
}

Values with_wrapped_indices(const Node& node) {
  const Op in_range = node.op.edited([](const FieldRef& field) {
    if (field.name == "wraps") *std::get<bool*>(field.target) = false;
  });
  Values inputs = node.inputs;
  if (bit_width(inputs[1].dtype()) < 32) inputs[1] = cast(inputs[1], DType::kInt32);
  inputs[1] = wrap_negative(inputs[1], indexed_sizes(node));
  return node.builder().add_node(in_range, inputs);
}

Values with_vector_index(const Node& node) {
  const Value taken = node.builder().add(node.op, node.input(0), unsqueeze(node.input(1), {0}));
  return {squeeze(taken, {node.as<Gather>()->axis})};
}

Values scatter_of_rows(const Node& node) {
  if (may_wrap(node)) return with_wrapped_indices(node);
  Builder& b = node.builder();
  const Value x = node.input(0);
  const Value indices = cast(flatten_2d(node.input(1), node.input(1).rank() - 1), DType::kInt64);
  const int64_t depth = indices.dim(1).value();
  Dims strides;
  for (int64_t i = 0; i < depth; ++i) strides.push_back(product(sublist(x.shape(), i + 1, depth)));
  const Value rows = reduce_sum(indices * sizes(b, strides), {1}, kKeepDims);
  const Value updates = flatten_2d(node.input(2), node.input(1).rank() - 1);
  return {reshape(b.add(node.op, flatten_2d(x, depth), rows, updates), x.shape())};
}

Values slice_of_all_axes(const Node& node) {
  Builder& b = node.builder();
  const Slice& op = *node.as<Slice>();
  const Value x = node.input(0);
  Values starts(x.rank(), b.ints({0}));
  Values ends(x.rank(), b.ints({Dim::kUnbounded}));
  Ints steps(x.rank(), 1);
  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    starts[op.axes[i]] = cast(slice(node.input(1), 0, i, i + 1), DType::kInt64);
    ends[op.axes[i]] = cast(slice(node.input(2), 0, i, i + 1), DType::kInt64);
    steps[op.axes[i]] = op.steps[i];
  }
  return {b.add(Slice{iota(0, x.rank()), steps}, x, concat(starts, 0), concat(ends, 0))};
}

Values crop_then_pad(const Node& node) {
  Value x = node.input(0);
  Ints amounts = node.input(1).ints("pads");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t after = amounts[x.rank() + axis];
    x = slice(x, axis, std::max<int64_t>(-amounts[axis], 0), after < 0 ? after : x.dim(axis));
  }
  for (int64_t& amount : amounts) amount = std::max<int64_t>(amount, 0);
  return {node.builder().add(node.op, x, node.builder().ints(amounts), node.input(2))};
}

Values sort_then_slice(const Node& node) {
  Builder& b = node.builder();
  const int64_t axis = node.as<TopK>()->axis;
  const Value x = node.input(0);
  const Value count = unsqueeze(cast(node.input(1), DType::kInt64), {0});
  Values results = b.add_node(node.op, {x, size_value(b, x.dim(axis))});
  for (Value& result : results) result = b.add(Slice{{axis}, {1}}, result, b.ints({0}), count);
  return results;
}

Values with_initial_states(const Node& node) {
  const Value state = node.output(1);
  const Value zeros = full(node.builder(), state.shape(), 0, state.dtype());
  Values inputs = node.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), Recurrent::kInitialC + 1));
  if (!inputs[Recurrent::kInitialH]) inputs[Recurrent::kInitialH] = zeros;
  const bool has_cell = node.as<Recurrent>()->kind == Recurrent::Kind::kLstm;
  if (has_cell && !inputs[Recurrent::kInitialC]) inputs[Recurrent::kInitialC] = zeros;
  return node.builder().add_node(node.op, inputs);
}

Values failing_by_index(const Node& node) {
  const Value x = node.input(1);
  if (!x.type().is_tensor()) return {};
  return {gather_in_range(unsqueeze(x, {0}), cast(~node.input(0), DType::kInt64), 0)};
}

}  // namespace pippin
