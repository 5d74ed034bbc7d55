#include "formats/caffe2/write/target.h"

#include "formats/caffe2/schema.h"
#include "formats/caffe2/write/spellers.h"
#include "ops/retype.h"

namespace pippin::caffe2 {
namespace {

using enum DType;

constexpr DTypeSet kNumbers{kInt32, kInt64, kFloat32, kFloat64};

/// Each of `ops` takes these types as the input at `position`. An operator with no row takes f32.
struct Kernels {
  std::vector<std::string_view> ops;
  DTypeSet dtypes;
  size_t position = 0;
};

const Kernels& kernels_of(const std::string& op) {
  static const Kernels only_floats{{}, {kFloat32}};
  static const std::vector<Kernels> table = {
      {{"Add", "ArgMax", "ArgMin", "Div", "Expand", "Mul", "Negative", "Range", "ReduceMax",
        "ReduceMin", "ReduceSum", "ScatterAssign", "Sign", "Sub", "Tile", "Transpose"},
       kNumbers},
      {{"EQ", "GE", "GT", "LE", "LT", "NE"}, kNumbers | DTypeSet{kBool}},
      {{"Where"}, kNumbers | DTypeSet{kBool}, 1},
      {{"And", "BooleanMask", "Not", "Or", "Xor"}, {kBool}},
      {{"BitwiseAnd", "BitwiseOr", "BitwiseXor", "GaussianFill", "UniformFill"}, {kInt32, kInt64}},
      {{"Sqrt"}, {kFloat32, kFloat64}},
      {{"Cast", "Concat", "ExpandDims", "Gather", "HalfToFloat", "Reshape", "Shape", "Slice",
        "Split", "Squeeze"},
       kNumbers | DTypeSet{kBool, kInt8, kUInt8, kInt16, kUInt16, kFloat16}},
  };
  for (const Kernels& row : table) {
    if (contains(row.ops, op)) return row;
  }
  return only_floats;
}

Legality check_call(const SpelledCall& call) {
  const Kernels& kernels = kernels_of(call.op);
  const Value* operand = call.inputs[kernels.position].as<Value>();
  return operand != nullptr ? check_dtype(call.op, operand->dtype(), kernels.dtypes) : Legality();
}

Legality check_constant(const Constant& value) {
  if (value.dtype() != kFloat64) return {};
  const Tensor exact = value.load();
  if (exact.cast(kFloat32).cast(kFloat64) == exact) return {};
  return Objection{
      "Caffe2 stores constants with the precision of f32, and this f64 one needs more"};
}

}  // namespace

bool has_type(const Type& type) { return type.is_tensor() && code_of(type.dtype()) != 0; }

Legality Caffe2Target::check(const Node& node) const {
  for (const Value value : chain(node.inputs, node.outputs())) {
    if (value && !has_type(value.type())) {
      return Objection{fmt::format("Caffe2 has no {}", value.type().is_tensor()
                                                           ? to_string(value.dtype())
                                                           : "sequences, maps or optionals")};
    }
  }
  if (const auto* op = node.as<Const>()) return check_constant(op->value);
  if (!node.regions.empty()) return {};
  Spelling s;
  Legality verdict = spell(s, node).verdict;
  for (const SpelledCall& call : s.calls()) verdict = verdict ? verdict : check_call(call);
  return verdict;
}

Spelled spell(Spelling& s, const Node& node) {
  static const Spellers table = chain(elementwise_spellers(), layer_spellers(), shape_spellers());
  return spell_by(table, s, node);
}

int64_t code_of(DType dtype) {
  for (const auto& [code, known] : kDataTypes) {
    if (known == dtype) return code;
  }
  return 0;
}

Term converted(Spelling& s, Term term, DType from, DType to) {
  if (from == to) return term;
  if (from == kFloat16) return converted(s, s.call("HalfToFloat", {term}), kFloat32, to);
  if (to == kFloat16) return s.call("FloatToHalf", {converted(s, term, from, kFloat32)});
  return s.call("Cast", {term}, {{"to", code_of(to)}});
}

Term reshaped(Spelling& s, const Term& term, const Ints& shape) {
  return s.call_for(2, "Reshape", {term}, {{"shape", shape}}).front();
}

}  // namespace pippin::caffe2
