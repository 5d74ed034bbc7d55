// Rearranging and making tensors, and sequences of them.
#include "ops/shape.h"

#include "formats/onnx/write/spellers.h"
#include "ops/index.h"
#include "ops/random.h"
#include "ops/sequence.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Spelled spell(Spelling& s, const Reshape& /*op*/, const Node& n) {
  // By default a 0 copies the input's size.
  const Dims asked = held_sizes(n.input(1));
  const bool may_be_zero =
      std::any_of(asked.begin(), asked.end(), [](const Dim& size) { return may_equal(size, 0); });
  const Attributes attributes =
      may_be_zero && s.version() >= 14 ? Attributes{{"allowzero", 1}} : Attributes{};
  return s.call("Reshape", {n.input(0), as_int64(s, n.input(1))}, attributes);
}

Spelled spell(Spelling& s, const Squeeze& op, const Node& n) {
  return call_with_list(s, 1, "Squeeze", n.input(0), "axes", op.axes, 13);
}

Spelled spell(Spelling& s, const Unsqueeze& op, const Node& n) {
  return call_with_list(s, 1, "Unsqueeze", n.input(0), "axes", op.axes, 13);
}

Spelled spell(Spelling& s, const Transpose& op, const Node& n) {
  return s.call("Transpose", {n.input(0)}, {{"perm", op.perm}});
}

Spelled spell(Spelling& s, const Concat& op, const Node& n) {
  return s.call("Concat", operands_of(n), {{"axis", op.axis}});
}

Spelled spell(Spelling& s, const Split& op, const Node& n) {
  return call_with_list(s, op.sizes.size(), "Split", n.input(0), "split", op.sizes, 13,
                        {{"axis", op.axis}});
}

Values slice_by_gathering(const Node& n) {
  const Slice& op = *n.as<Slice>();
  Builder& b = n.builder();
  const Ints starts = n.input(1).ints("starts");
  const Ints ends = n.input(2).ints("ends");
  Value x = n.input(0);
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const Value all = arange(b, x.dim(op.axes[i]).value());
    x = gather_in_range(x, slice(all, 0, starts[i], ends[i], op.steps[i]), op.axes[i]);
  }
  return {x};
}

Spelled spell(Spelling& s, const Slice& op, const Node& n) {
  if (s.version() >= 10) {
    const Term starts = as_int64(s, n.input(1));
    const Term ends = as_int64(s, n.input(2));
    return s.call("Slice",
                  {n.input(0), starts, ends, Tensor::vector(op.axes), Tensor::vector(op.steps)});
  }
  if (!all_equal(op.steps, 1) || n.input(1).constant() == nullptr ||
      n.input(2).constant() == nullptr) {
    return needs_opset(10, "a slice with steps or computed bounds", slice_by_gathering);
  }
  return s.call("Slice", {n.input(0)},
                {{"axes", op.axes},
                 {"ends", n.input(2).ints("ends")},
                 {"starts", n.input(1).ints("starts")}});
}

Spelled spell(Spelling& s, const Expand& /*op*/, const Node& n) {
  return s.call("Expand", {n.input(0), as_int64(s, n.input(1))});
}

Spelled spell(Spelling& s, const Tile& /*op*/, const Node& n) {
  return s.call("Tile", {n.input(0), as_int64(s, n.input(1))});
}

/// Runtimes agree on a border only where it is narrower than the data, and nothing is cropped.
bool has_plain_border(const Node& n) {
  const Value x = n.input(0);
  const Contents amounts = n.input(1).contents();
  for (int64_t i = 0; i < std::ssize(amounts); ++i) {
    const std::optional<Dim>& amount = amounts[i];
    if (!amount || amount->lowest() < 0) return false;
    if (*amount != 0 && (x.dim(i % x.rank()) - *amount).lowest() <= 0) return false;
  }
  return true;
}

Spelled spell(Spelling& s, const Pad& op, const Node& n) {
  if (op.mode == Pad::Mode::kSymmetric) return Objection{"Pad has no symmetric mode"};
  if (op.mode == Pad::Mode::kWrap && s.version() < 19) return needs_opset(19, "Pad that wraps");
  const bool fills = op.mode == Pad::Mode::kConstant;
  if (!fills && !has_plain_border(n)) return Objection{"runtimes differ on such a border"};
  const Attribute mode{"mode", enum_name(op.mode)};
  const Value fill = fills ? n.input(2) : Value();
  if (s.version() >= 11) return s.call("Pad", {n.input(0), as_int64(s, n.input(1)), fill}, {mode});
  if (n.input(1).constant() == nullptr || (fill && !fill.scalar()))
    return needs_opset(11, "Pad by computed values");
  return s.call("Pad", {n.input(0)},
                {mode, {"pads", n.input(1).ints("pads")}, {"value", fill.scalar().value_or(0)}});
}

Spelled spell(Spelling& s, const ShapeOf& op, const Node& n) {
  return converted(s, s.call("Shape", {n.input(0)}), DType::kInt64, op.dtype);
}

Spelled spell(Spelling& s, const Range& /*op*/, const Node& n) {
  return s.call("Range", operands_of(n));
}

Spelled spell(Spelling& s, const Random& op, const Node& n) {
  const bool normal = op.kind == Random::Kind::kNormal;
  const DType drawn = op.dtype == DType::kFloat64 ? op.dtype : DType::kFloat32;
  Attributes attributes{{"dtype", code_of(drawn)},
                        {normal ? "mean" : "low", op.a},
                        {normal ? "scale" : "high", op.b}};
  if (op.seed >= 0) attributes.push_back({"seed", static_cast<double>(op.seed)});
  const Term model = s.call("ConstantOfShape", {as_int64(s, n.input(0))});
  return converted(s,
                   s.call(normal ? "RandomNormalLike" : "RandomUniformLike", {model}, attributes),
                   drawn, op.dtype);
}

Spelled spell(Spelling& s, const MakeSequence& op, const Node& n) {
  if (n.inputs.empty()) return s.call("SequenceEmpty", {}, {{"dtype", code_of(op.dtype)}});
  return s.call("SequenceConstruct", operands_of(n));
}

Spelled spell(Spelling& s, const SequenceOp& op, const Node& n) {
  using enum SequenceOp::Kind;
  switch (op.kind) {
    case kLength: return s.call("SequenceLength", operands_of(n));
    case kAt: return s.call("SequenceAt", operands_of(n));
    case kErase: return s.call("SequenceErase", operands_of(n));
    case kInsert: return s.call("SequenceInsert", {n.input(0), n.input(2), n.input(1)});
    case kSplit: return s.call("SplitToSequence", operands_of(n), {{"axis", op.axis}});
    case kUnstack:
      return s.call("SplitToSequence", {n.input(0)}, {{"axis", op.axis}, {"keepdims", 0}});
    default:
      return s.call("ConcatFromSequence", {n.input(0)},
                    {{"axis", op.axis}, {"new_axis", int64_t{op.kind == kStack}}});
  }
}

Spelled spell(Spelling& s, const OptionalOp& op, const Node& n) {
  switch (op.kind) {
    case OptionalOp::Kind::kSome: return s.call("Optional", {n.input(0)});
    case OptionalOp::Kind::kHas: return s.call("OptionalHasElement", {n.input(0)});
    case OptionalOp::Kind::kGet: return s.call("OptionalGetElement", {n.input(0)});
    default: return Objection{"an optional that holds nothing cannot be written"};
  }
}

}  // namespace

Spellers shape_spellers() {
  return {speller<Reshape, spell>(),   speller<Squeeze, spell>(),      speller<Unsqueeze, spell>(),
          speller<Transpose, spell>(), speller<Concat, spell>(),       speller<Split, spell>(),
          speller<Slice, spell>(),     speller<Expand, spell>(),       speller<Tile, spell>(),
          speller<Pad, spell>(),       speller<ShapeOf, spell>(),      speller<Range, spell>(),
          speller<Random, spell>(),    speller<MakeSequence, spell>(), speller<SequenceOp, spell>(),
          speller<OptionalOp, spell>()};
}

}  // namespace pippin::onnx
