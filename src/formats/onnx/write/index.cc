// Indexing, searching and reducing.
#include "ops/index.h"

#include "formats/onnx/write/spellers.h"
#include "ops/control.h"
#include "ops/detection.h"
#include "ops/reduce.h"
#include "ops/remedies.h"

namespace pippin::onnx {
namespace {

Term as_index(Spelling& s, Value indices) {
  return indices.dtype() == DType::kInt32 ? indices : as_int64(s, indices);
}

Spelled spell(Spelling& s, const Gather& op, const Node& n) {
  if (op.batch_dims > 0) return Objection{"Gather has no batch axes"};
  if (s.version() < 11 && may_wrap(n)) {
    return needs_opset(11, "a negative index", with_wrapped_indices);
  }
  return s.call("Gather", {n.input(0), as_index(s, n.input(1))}, {{"axis", op.axis}});
}

Spelled spell(Spelling& s, const GatherElements& op, const Node& n) {
  return s.call("GatherElements", {n.input(0), as_index(s, n.input(1))}, {{"axis", op.axis}});
}

Spelled spell(Spelling& s, const GatherNd& op, const Node& n) {
  if (op.batch_dims > 0 && s.version() < 12) return needs_opset(12, "GatherND with batch axes");
  const Attributes attributes =
      op.batch_dims > 0 ? Attributes{{"batch_dims", op.batch_dims}} : Attributes{};
  return s.call("GatherND", {n.input(0), as_int64(s, n.input(1))}, attributes);
}

Spelled spell_scatter(Spelling& s, const std::string& name, ScatterMode mode, const Node& n,
                      Attributes attributes) {
  if (mode != ScatterMode::kReplace) {
    const int64_t since = mode == ScatterMode::kAdd || mode == ScatterMode::kMul ? 16 : 18;
    if (s.version() < since) return needs_opset(since, "scattering with " + enum_name(mode));
    attributes.push_back({"reduction", enum_name(mode)});
  }
  return s.call(name, {n.input(0), as_int64(s, n.input(1)), n.input(2)}, attributes);
}

Spelled spell(Spelling& s, const ScatterElements& op, const Node& n) {
  return spell_scatter(s, "ScatterElements", op.mode, n, {{"axis", op.axis}});
}

Spelled spell(Spelling& s, const ScatterNd& op, const Node& n) {
  return spell_scatter(s, "ScatterND", op.mode, n, {});
}

/// A scalar as an int64 vector of one element.
Term as_count(Spelling& s, Value count) {
  if (count.constant() != nullptr) return Tensor::vector(count.ints("a count"));
  return call_with_list(s, 1, "Unsqueeze", as_int64(s, count), "axes", {0}, 13).front();
}

Spelled spell(Spelling& s, const TopK& op, const Node& n) {
  Attributes attributes{{"axis", op.axis}};
  if (!op.largest && s.version() < 11) return needs_opset(11, "TopK of the smallest");
  if (!op.largest) attributes.push_back({"largest", 0});
  Terms inputs{n.input(0)};
  if (s.version() >= 10) {
    inputs.push_back(as_count(s, n.input(1)));
  } else {
    if (n.input(1).constant() == nullptr) return needs_opset(10, "TopK with a computed count");
    attributes.push_back({"k", n.input(1).ints("k").front()});
  }
  const Terms best = s.call_for(2, "TopK", inputs, attributes);
  return Terms{best[0], converted(s, best[1], DType::kInt64, op.dtype)};
}

Spelled spell(Spelling& s, const NonZero& op, const Node& n) {
  if (n.input(0).rank() == 0) return Objection{"runtimes differ on NonZero of a scalar"};
  const Term rows = s.call("Transpose", {s.call("NonZero", {n.input(0)})}, {{"perm", Ints{1, 0}}});
  return converted(s, rows, DType::kInt64, op.dtype);
}

Spelled spell(Spelling& s, const UniqueRows& op, const Node& n) {
  return sublist(
      s.call_for(4, "Unique", {n.input(0)}, {{"axis", 0}, {"sorted", int64_t{op.sorted}}}), 1);
}

Spelled spell(Spelling& s, const NonMaxSuppression& /*op*/, const Node& n) {
  return s.call("NonMaxSuppression",
                {n.input(0), n.input(1), as_int64(s, n.input(2)), n.input(3), n.input(4)});
}

const char* name_of(Reduce::Kind kind) {
  switch (kind) {
    case Reduce::Kind::kSum: return "ReduceSum";
    case Reduce::Kind::kProd: return "ReduceProd";
    case Reduce::Kind::kMin: return "ReduceMin";
    case Reduce::Kind::kMax: return "ReduceMax";
    case Reduce::Kind::kMean: return "ReduceMean";
    case Reduce::Kind::kL1: return "ReduceL1";
    case Reduce::Kind::kL2: return "ReduceL2";
    case Reduce::Kind::kSumSquare: return "ReduceSumSquare";
    default: return "ReduceLogSumExp";
  }
}

Spelled spell(Spelling& s, const Reduce& op, const Node& n) {
  if (op.kind >= Reduce::Kind::kMean && !is_float(n.input(0).dtype())) {
    return Objection{fmt::format("runtimes round {} of integers differently", name_of(op.kind))};
  }
  const int64_t since = op.kind == Reduce::Kind::kSum ? 13 : 18;
  return call_with_list(s, 1, name_of(op.kind), n.input(0), "axes", op.axes, since,
                        {{"keepdims", int64_t{op.keep_dims}}});
}

Spelled spell(Spelling& s, const ArgReduce& op, const Node& n) {
  const Term index = s.call(op.kind == ArgReduce::Kind::kMax ? "ArgMax" : "ArgMin", {n.input(0)},
                            {{"axis", op.axis}, {"keepdims", int64_t{op.keep_dims}}});
  return converted(s, index, DType::kInt64, op.dtype);
}

Spelled spell(Spelling& s, const CumSum& op, const Node& n) {
  const bool half = n.input(0).dtype() == DType::kFloat16;
  if (half && s.version() < 14) return needs_opset(14, "CumSum of f16");
  return s.call("CumSum", {n.input(0), Tensor::of<int64_t>({}, {op.axis})},
                {{"exclusive", int64_t{op.exclusive}}, {"reverse", int64_t{op.reverse}}});
}

Spelled spell(Spelling& /*s*/, const Assume& op, const Node& /*n*/) {
  return Objection{op.message, failing_by_index};
}

}  // namespace

Spellers index_spellers() {
  return {speller<Gather, spell>(),
          speller<GatherElements, spell>(),
          speller<GatherNd, spell>(),
          speller<ScatterElements, spell>(),
          speller<ScatterNd, spell>(),
          speller<TopK, spell>(),
          speller<NonZero, spell>(),
          speller<UniqueRows, spell>(),
          speller<NonMaxSuppression, spell>(),
          speller<Reduce, spell>(),
          speller<ArgReduce, spell>(),
          speller<CumSum, spell>(),
          speller<Assume, spell>()};
}

}  // namespace pippin::onnx
