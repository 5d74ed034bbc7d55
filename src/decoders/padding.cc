#include "decoders/padding.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "passes/assignments.h"
#include "passes/attention.h"

namespace pippin {
namespace {

bool has_atom(const Dim& size, const std::function<bool(const Dim::Atom&)>& is_sought) {
  for (const Dim::Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (is_sought(*atom) || has_atom(atom->left, is_sought) || has_atom(atom->right, is_sought))
        return true;
    }
  }
  return false;
}

bool is_fresh(const Dim& size) {
  return has_atom(size, [](const Dim::Atom& atom) {
    return atom.kind == Dim::Atom::Kind::kSymbol && atom.name.empty();
  });
}

/// No score makes up for it, and the sum of two is still finite.
double hiding_bias(DType dtype) { return std::max(lowest_value(dtype) / 2, -1e9); }

}  // namespace

bool Padding::is_padded(const Dim& size) const {
  return has_atom(size,
                  [&](const Dim::Atom& atom) { return atom.name == symbol_.as_atom()->name; });
}

bool Padding::is_padded(Value old) const {
  return old && std::ranges::any_of(old.shape(), [&](const Dim& size) { return is_padded(size); });
}

Dim Padding::padded(const Dim& size) const {
  if (!is_padded(size)) return size;
  const Dim rest = size - symbol_;
  refuse_unless(!is_padded(rest) && (largest_ + rest).lowest() > 0,
                "an axis of size {} cannot be padded", size);
  return largest_ + rest;
}

Dims Padding::padded(Dims shape) const {
  for (Dim& size : shape) size = padded(size);
  return shape;
}

Value Padding::true_size(const Dim& size) const {
  Builder& b = actual_.builder();
  return is_padded(size) ? actual_ + size_value(b, padded(size) - largest_) : size_value(b, size);
}

Value Padding::is_real(Value old, int64_t axis) const {
  const Value positions = arange(actual_.builder(), padded(old.dim(axis)));
  return less(positions, true_size(old.dim(axis)));
}

Value Padding::masked(Value x, Value old, int64_t axis, double filling) const {
  return is_padded(old.dim(axis)) ? select(along(is_real(old, axis), axis, x.rank()), x, filling)
                                  : x;
}

/// Sizes are computed anew from what they are known to be. So no shape seems to depend on the
/// symbol's value merely because it was picked from a list that holds that too.
Value Padding::known_sizes(const Node& old) const {
  const Value y = old.output();
  const Contents& contents = y.data().contents;
  const auto is_plain = [&](const std::optional<Dim>& size) { return size && !is_padded(*size); };
  const bool is_listed = old.as<ShapeOf>() != nullptr;
  if (contents.empty() || !(is_listed || std::ranges::all_of(contents, is_plain))) return {};
  Values entries;
  for (const std::optional<Dim>& size : contents) entries.push_back(true_size(size.value()));
  return cast(reshape(stack(entries, 0), y.shape()), y.dtype());
}

Value Padding::reshaped(const Node& old, Value x) const {
  // Each padded axis must stay one, with as many elements before and after it.
  const auto outline = [&](const Dims& shape) {
    Dims runs{1};
    for (const Dim& size : shape) {
      if (is_padded(size)) runs = chain(runs, {size, 1});
      if (!is_padded(size)) runs.back() = runs.back() * size;
    }
    return runs;
  };
  refuse_unless(outline(old.input(0).shape()) == outline(old.output().shape()),
                "it merges a padded axis with another");
  return reshape(x, padded(old.output().shape()));
}

Value Padding::sliced(const Node& old, Value x) const {
  const Slice& op = *old.as<Slice>();
  const Contents starts = old.input(1).contents();
  const Contents ends = old.input(2).contents();
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    const auto span = starts[i] && ends[i]
                          ? Slice::span(*starts[i], *ends[i], op.steps[i], old.input(0).dim(axis))
                          : std::nullopt;
    refuse_unless(span && op.steps[i] > 0, "its bounds are not known");
    const Dim count = padded(span->count);
    const Dim end = span->first + (count - 1) * op.steps[i] + 1;
    if (!is_padded(span->first) && (!is_padded(span->count) || (x.dim(axis) - end).lowest() >= 0)) {
      x = slice(x, axis, span->first, end, op.steps[i]);
      continue;
    }
    const Value positions = true_size(span->first) + arange(x.builder(), count) * op.steps[i];
    x = gather_in_range(x, minimum(positions, size_value(x.builder(), x.dim(axis) - 1)), axis);
  }
  return x;
}

/// The padding of all the parts moves to the end.
Value Padding::joined(const Node& old, const Values& parts) const {
  const int64_t axis = old.as<Concat>()->axis;
  const Value whole = concat(parts, axis);
  const auto is_padded_part = [&](Value part) { return is_padded(part.dim(axis)); };
  const auto part = std::ranges::find_if(old.inputs, is_padded_part);
  if (part >= old.inputs.end() - 1) return whole;

  Builder& b = whole.builder();
  Dim end = 0;
  for (auto earlier = old.inputs.begin(); earlier <= part; ++earlier)
    end = end + earlier->dim(axis);
  const Dim size = padded(old.output().dim(axis));
  const Value positions = arange(b, size);
  const Value beyond =
      minimum(positions + size_value(b, largest_) - actual_, size_value(b, size - 1));
  return gather_in_range(whole, select(less(positions, true_size(end)), positions, beyond), axis);
}

Value Padding::reduced(const Node& old, Value x) const {
  using enum Reduce::Kind;
  const Reduce& op = *old.as<Reduce>();
  const Dim count = product(pick(old.input(0).shape(), op.axes));
  if (!is_padded(count)) return x.builder().add(op, x);
  const double neutral = op.kind == kProd        ? 1
                         : op.kind == kMin       ? highest_value(x.dtype())
                         : op.kind == kMax       ? lowest_value(x.dtype())
                         : op.kind == kLogSumExp ? hiding_bias(x.dtype())
                                                 : 0;
  for (const int64_t axis : op.axes) x = masked(x, old.input(0), axis, neutral);
  if (op.kind != kMean) return x.builder().add(op, x);
  return reduce_sum(x, op.axes, op.keep_dims) / cast(true_size(count), x.dtype());
}

Value Padding::gathered(const Node& old, Value x, Value indices) const {
  Gather op = *old.as<Gather>();
  const Value size = cast(true_size(old.input(0).dim(op.axis)), indices.dtype());
  if (std::exchange(op.wraps, false)) indices = wrap_negative(indices, size);
  if (is_padded(old.input(1)))
    indices =
        minimum(maximum(indices, 0), size_value(x.builder(), x.dim(op.axis) - 1, indices.dtype()));
  return x.builder().add(op, x, indices);
}

Value Padding::gathered_by_coordinates(const Node& old, Value x, Value indices) const {
  Builder& b = x.builder();
  GatherNd op = *old.as<GatherNd>();
  const Ints axes = iota(op.batch_dims, op.batch_dims + indices.dim(-1).value());
  Values lengths;
  for (const int64_t axis : axes) lengths.push_back(true_size(old.input(0).dim(axis)));
  const auto is_negative = [](int64_t index) { return index < 0; };
  const bool may_wrap =
      indices.constant() == nullptr || std::ranges::any_of(indices.ints("indices"), is_negative);
  if (std::exchange(op.wraps, false) && may_wrap)
    indices = wrap_negative(indices, stack(lengths, 0));
  const Value last = cast(sizes(b, pick(x.shape(), axes)) - 1, indices.dtype());
  return b.add(op, x, is_padded(old.input(1)) ? minimum(maximum(indices, 0), last) : indices);
}

/// For an op that needs more than other inputs. Null for any other.
Value Padding::with_padded_axes(const Node& old, const Values& inputs) const {
  const Value y = old.output();
  if (old.as<Reshape>() != nullptr) return reshaped(old, inputs[0]);
  if (old.as<Expand>() != nullptr) return expand(inputs[0], padded(y.shape()));
  if (old.as<Slice>() != nullptr) return sliced(old, inputs[0]);
  if (old.as<Concat>() != nullptr) return joined(old, inputs);
  if (old.as<Reduce>() != nullptr) return reduced(old, inputs[0]);
  if (old.as<Gather>() != nullptr) return gathered(old, inputs[0], inputs[1]);
  if (old.as<GatherNd>() != nullptr) return gathered_by_coordinates(old, inputs[0], inputs[1]);
  if (old.as<Range>() != nullptr)
    return inputs[0] + arange(actual_.builder(), padded(y.dim(0)), y.dtype()) * inputs[2];
  return assigns_everything(old) ? inputs[2] : Value();
}

Values Padding::with_padding_hidden(const Node& old, Values inputs) const {
  Builder& b = actual_.builder();
  if (const auto* op = old.as<Softmax>()) {
    const Value x = old.input(0);
    if (!is_padded(x.dim(op->axis))) return inputs;
    const Value bias = select(is_real(x, op->axis), b.scalar(0, x.dtype()), hiding_bias(x.dtype()));
    return {inputs[0] + along(bias, op->axis, x.rank())};
  }
  if (const auto* op = old.as<MatMul>()) {
    // Padding is finite, so zeros on one side are enough, and a softmax has made them already.
    const Value guarded = guarded_softmax(old.input(0));
    const auto* softmax = (guarded ? guarded : old.input(0)).produced_by<Softmax>();
    if (softmax != nullptr && !op->transpose_a && softmax->axis == old.input(0).rank() - 1)
      return inputs;
    return {masked(inputs[0], old.input(0), op->transpose_a ? -2 : -1, 0), inputs[1]};
  }
  if (const auto* op = old.as<CumSum>())
    return {op->reverse ? masked(inputs[0], old.input(0), op->axis, 0) : inputs[0]};
  if (old.as<Attention>() != nullptr) {
    inputs.resize(5);
    inputs[3] = hide_keys(inputs[3], is_real(old.input(1), -2));
    return inputs;
  }
  const AxisMap axes = old.facts().axes;
  const bool only_renames_axes = old.op.has(kKeepsOrder) || old.as<Transpose>() != nullptr;
  const auto repeats_once = [&] {
    const auto is_kept = [&](const Dim& in, const Dim& out) {
      return in == out || !is_padded(out);
    };
    return old.as<Tile>() != nullptr &&
           std::ranges::equal(old.input(0).shape(), old.output().shape(), is_kept);
  };
  const bool works_elsewhere =
      axes.data_inputs > 0 && !axes.per_axis_input &&
      (axes.worked.empty() || !is_padded(product(pick(old.input(0).shape(), axes.worked))));
  refuse_unless(only_renames_axes || works_elsewhere || repeats_once(),
                "it works along a padded axis");
  return inputs;
}

Values Padding::rebuild(const Node& old, const Values& inputs) const {
  for (const Value result : old.outputs())
    refuse_unless(std::ranges::none_of(result.shape(), is_fresh),
                  "the size of its result is not known");
  if (const Value sizes = known_sizes(old)) return {sizes};

  const auto has_padding = [&](Value value) { return is_padded(value); };
  const auto follows_symbol = [&](Value bound) {
    const auto is_moving = [&](const std::optional<Dim>& entry) {
      return entry && is_padded(*entry);
    };
    return std::ranges::any_of(bound.data().contents, is_moving);
  };
  const bool has_moving_bounds = (old.as<Range>() != nullptr && follows_symbol(old.input(0))) ||
                                 (old.as<Slice>() != nullptr && follows_symbol(old.input(1)));
  if (!has_moving_bounds && std::ranges::none_of(chain(old.inputs, old.outputs()), has_padding))
    return actual_.builder().add_node(old.op, inputs);
  if (const Value result = with_padded_axes(old, inputs)) return {result};
  return actual_.builder().add_node(old.op, with_padding_hidden(old, inputs));
}

}  // namespace pippin
