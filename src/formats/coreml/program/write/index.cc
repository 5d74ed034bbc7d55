#include "ops/index.h"

#include <array>

#include "base/lists.h"
#include "formats/coreml/program/write/table.h"
#include "ops/reduce.h"
#include "ops/remedies.h"

namespace pippin::coreml {
namespace {

/// Indices that count from the end work up to iOS 16. Constant ones cost nothing to resolve.
Legality check_indices(const Node& node, int spec) {
  const bool resolves = spec >= kIos17 || node.input(1).constant() != nullptr;
  return needs(!resolves || !may_wrap(node), "Core ML takes no negative indices",
               with_wrapped_indices);
}

Legality check_along_axis(const Node& node, int64_t axis, int spec) {
  const Ints others = other_axes({axis}, node.input(0).rank());
  if (pick(node.input(0).shape(), others) == pick(node.input(1).shape(), others))
    return check_indices(node, spec);
  return Objection{"Core ML needs indices as large as the data"};
}

void emit_indexed(Emitter& out, std::string_view type, Arguments arguments, Value indices,
                  Value result) {
  arguments.emplace_back("indices", indices);
  if (out.spec() >= kIos17) arguments.emplace_back("validate_indices", false);
  out.emit(type, arguments, result);
}

Legality check(const Gather& op, const Node& node, int spec) {
  if (op.batch_dims > 0) return Objection{"Core ML's batched gather is not dependable"};
  if (node.input(0).rank() == 5 && node.input(1).rank() == 0) {
    return Objection{"Core ML takes no scalar index into rank 5", with_vector_index};
  }
  return check_indices(node, spec);
}

void write(Emitter& out, const Gather& op, const Node& node) {
  Arguments arguments{{"x", node.input(0)}, {"axis", op.axis}};
  if (out.spec() >= kIos16) arguments.emplace_back("batch_dims", int64_t{0});
  emit_indexed(out, "gather", arguments, node.input(1), node.output());
}

Legality check(const GatherElements& op, const Node& node, int spec) {
  return check_along_axis(node, op.axis, spec);
}

void write(Emitter& out, const GatherElements& op, const Node& node) {
  emit_indexed(out, "gather_along_axis", {{"x", node.input(0)}, {"axis", op.axis}}, node.input(1),
               node.output());
}

Arguments scatter_arguments(ScatterMode mode, const Node& node) {
  constexpr std::array kModes = {"update", "add", "mul", "min", "max"};
  return {{"data", node.input(0)},
          {"updates", node.input(2)},
          {"mode", kModes.at(static_cast<size_t>(mode))}};
}

Legality check(const ScatterElements& op, const Node& node, int spec) {
  return check_along_axis(node, op.axis, spec);
}

void write(Emitter& out, const ScatterElements& op, const Node& node) {
  const Arguments arguments = chain(scatter_arguments(op.mode, node), {{"axis", op.axis}});
  emit_indexed(out, "scatter_along_axis", arguments, node.input(1), node.output());
}

Legality check(const ScatterNd& /*op*/, const Node& node, int spec) {
  if (node.input(1).rank() < 2)
    return Objection{"Core ML needs a list of coordinates", scatter_of_rows};
  return check_indices(node, spec);
}

void write(Emitter& out, const ScatterNd& op, const Node& node) {
  emit_indexed(out, "scatter_nd", scatter_arguments(op.mode, node), node.input(1), node.output());
}

Legality check(const TopK& op, const Node& node, int /*spec*/) {
  const bool sorts_all = node.output().dim(op.axis) == node.input(0).dim(op.axis);
  return needs(has_fixed_inputs(node, 1) || sorts_all, "Core ML needs a constant k",
               sort_then_slice);
}

void write(Emitter& out, const TopK& op, const Node& node) {
  Arguments arguments{{"x", node.input(0)}, {"axis", op.axis}, {"ascending", !op.largest}};
  if (!has_fixed_inputs(node, 1)) {
    out.emit("argsort", arguments, node.output(1));
    return emit_indexed(out, "gather_along_axis", {{"x", node.input(0)}, {"axis", op.axis}},
                        node.output(1), node.output(0));
  }
  arguments.emplace_back("k", node.input(1));
  if (out.spec() >= kIos16)
    arguments = chain(arguments, {{"sort", true}, {"return_indices", true}});
  if (out.spec() >= kIos17) arguments.emplace_back("output_indices_dtype", "int32");
  out.emit("topk", arguments, node);
}

void write(Emitter& out, const NonZero& /*op*/, const Node& node) {
  out.emit("non_zero", {{"x", node.input(0)}}, node);
}

Legality check(const Reduce& op, const Node& node, int /*spec*/) {
  if (op.kind == Reduce::Kind::kLogSumExp && node.input(0).dtype() == DType::kFloat16)
    return Objection{"the Neural Engine's reduce_log_sum_exp overflows"};
  const bool stays_whole = op.kind <= Reduce::Kind::kMax;
  return needs(stays_whole || is_float(node.input(0).dtype()), "Core ML's op takes only floats");
}

void write(Emitter& out, const Reduce& op, const Node& node) {
  constexpr std::array kNames = {"reduce_sum",     "reduce_prod",       "reduce_min",
                                 "reduce_max",     "reduce_mean",       "reduce_l1_norm",
                                 "reduce_l2_norm", "reduce_sum_square", "reduce_log_sum_exp"};
  out.emit(kNames.at(static_cast<size_t>(op.kind)),
           {{"x", node.input(0)}, {"axes", op.axes}, {"keep_dims", op.keep_dims}}, node);
}

void write(Emitter& out, const ArgReduce& op, const Node& node) {
  Arguments arguments{{"x", node.input(0)}, {"axis", op.axis}, {"keep_dims", op.keep_dims}};
  if (out.spec() >= kIos17) arguments.emplace_back("output_dtype", "int32");
  out.emit(op.kind == ArgReduce::Kind::kMax ? "reduce_argmax" : "reduce_argmin", arguments, node);
}

void write(Emitter& out, const CumSum& op, const Node& node) {
  out.emit("cumsum",
           {{"x", node.input(0)},
            {"axis", op.axis},
            {"exclusive", op.exclusive},
            {"reverse", op.reverse}},
           node);
}

}  // namespace

// GatherNd has no row: Core ML's has given wrong slices for indices known only at run time.
Lowerings index_lowerings() {
  return {
      lowering<Gather, check, write>(Takes::kNumbers),
      lowering<GatherElements, check, write>(Takes::kNumbers),
      lowering<ScatterElements, check, write>(Takes::kNumbers),
      lowering<ScatterNd, check, write>(Takes::kNumbers),
      lowering<TopK, check, write>(Takes::kNumbers),
      lowering<NonZero, write>(Takes::kAnything),
      lowering<Reduce, check, write>(Takes::kNumbers),
      lowering<ArgReduce, write>(Takes::kNumbers),
      lowering<CumSum, write>(Takes::kNumbers),
  };
}

}  // namespace pippin::coreml
