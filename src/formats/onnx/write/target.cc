#include "formats/onnx/write/target.h"

#include "formats/onnx/schema.h"
#include "formats/onnx/write/spellers.h"
#include "formats/onnx/write/splice.h"
#include "ops/control.h"
#include "ops/retype.h"

namespace pippin::onnx {
namespace {

using enum DType;

constexpr DTypeSet kSingles{kFloat16, kFloat32};
constexpr DTypeSet kFloats = kSingles | DTypeSet{kFloat64};
constexpr DTypeSet kSigned = kFloats | DTypeSet{kInt32, kInt64};
constexpr DTypeSet kNumbers = kSigned | DTypeSet{kUInt64};
constexpr DTypeSet kIntegers{kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32, kInt64, kUInt64};
constexpr DTypeSet kAny = kFloats | kIntegers | DTypeSet{kBool, kString};

/// From opset `since`, each of `ops` takes these types as the input at `position`. Where
/// onnxruntime has kernels for fewer types than the standard allows, and a wider type serves, they
/// are left out. An op with no row takes whatever its node may have, in every opset.
struct Availability {
  std::string_view ops;
  int64_t since;
  DTypeSet dtypes;
  size_t position = 0;
};

constexpr Availability kAvailability[] = {
    {"Acos Asin Atan Ceil Cos Elu Exp Floor HardSigmoid LeakyRelu Log PRelu Reciprocal Relu "
     "Sigmoid "
     "Sin Softplus Softsign Sqrt Tan Tanh Clip Pow",
     7, kFloats},
    {"AveragePool BatchNormalization Conv ConvTranspose Gemm GRU InstanceNormalization LRN LSTM "
     "MatMul MaxPool RNN Softmax ReduceL1 ReduceL2 ReduceLogSumExp ReduceMean ReduceSumSquare "
     "DepthToSpace SpaceToDepth Greater Less Pad TopK",
     7, kFloats},
    {"Neg ArgMax ArgMin ReduceMax ReduceMin ReduceProd ReduceSum", 7, kSigned},
    {"Abs Add Div Mul Sub", 7, kNumbers},
    {"Equal", 7, {kBool, kInt32, kInt64}},
    {"Concat Gather Reshape Shape Slice Split Squeeze Tile Transpose Unsqueeze", 7, kAny},
    {"Max Min", 8, kFloats},
    {"Expand", 8, kAny},
    {"Acosh Asinh Atanh Cosh Erf IsNaN Sinh", 9, kFloats},
    {"Greater Less MatMul Sign", 9, kNumbers},
    {"ConstantOfShape", 9, {kInt64}},
    {"NonZero", 9, {kBool, kUInt8, kInt32, kInt64, kUInt64, kFloat32, kFloat64}},
    {"Where", 9, kNumbers | DTypeSet{kUInt8, kString}, 1},
    {"Mod", 10, kNumbers},
    {"ThresholdedRelu", 10, kFloats},
    {"NonMaxSuppression", 10, {kFloat32}},
    {"BitShift", 11, {kUInt8, kUInt32, kUInt64}},
    {"CumSum Pad TopK", 11, kNumbers},
    {"Equal", 11, kNumbers | DTypeSet{kBool}},
    {"GatherElements GatherND ScatterElements ScatterND SplitToSequence", 11, kAny},
    {"Range", 11, {kInt32, kInt64, kFloat32, kFloat64}},
    {"Resize", 11, kFloats | DTypeSet{kUInt8, kInt8, kInt32}},
    {"Round", 11, kFloats},
    {"SequenceConstruct SequenceEmpty SequenceAt SequenceErase SequenceInsert SequenceLength "
     "ConcatFromSequence",
     11, kAny},
    {"Unique", 11, {kInt64, kUInt64, kFloat32, kFloat64, kString}},
    {"GreaterOrEqual LessOrEqual Max Min", 12, kNumbers},
    {"Pow", 12, kSigned},
    {"HardSwish", 14, kFloats},
    {"Optional OptionalGetElement OptionalHasElement", 15, kAny},
    {"GridSample", 16, kFloats},
    {"LayerNormalization", 17, kSingles},
    {"BitwiseAnd BitwiseOr BitwiseXor", 18, kIntegers},
    {"Equal", 19, kNumbers | DTypeSet{kBool, kString}},
    {"Gelu", 20, kFloats},
    {"Attention RMSNormalization RotaryEmbedding", 23, kSingles},
};

/// The rows of each op, oldest first.
const std::unordered_map<std::string_view, std::vector<const Availability*>>& availability() {
  static const auto by_op = [] {
    std::unordered_map<std::string_view, std::vector<const Availability*>> rows;
    for (const Availability& row : kAvailability) {
      for (size_t start = 0; start < row.ops.size();) {
        const size_t end = std::min(row.ops.find(' ', start), row.ops.size());
        rows[row.ops.substr(start, end - start)].push_back(&row);
        start = end + 1;
      }
    }
    return rows;
  }();
  return by_op;
}

Legality check_call(const SpelledCall& call, int64_t opset) {
  const auto rows = availability().find(call.op);
  if (rows == availability().end()) return {};
  const Availability* current = nullptr;
  for (const Availability* row : rows->second) current = row->since <= opset ? row : current;
  if (current == nullptr) return needs_opset(rows->second.front()->since, call.op);
  const Value* operand = call.inputs.empty() ? nullptr : call.inputs[current->position].as<Value>();
  if (operand == nullptr || !operand->type().is_tensor()) return {};
  return check_dtype(call.op, operand->dtype(), current->dtypes);
}

int64_t first_opset_with(const Type& type) {
  if (!type.is_tensor()) return kOldestWrittenOpset;
  const DType dtype = type.dtype();
  if (bit_width(dtype) == 2) return 25;
  if (bit_width(dtype) == 4) return is_float(dtype) ? 23 : 21;
  if (bit_width(dtype) == 8 && is_float(dtype)) return 19;
  return dtype == kBFloat16 ? 13 : kOldestWrittenOpset;
}

}  // namespace

Legality OnnxTarget::check(const Node& node) const {
  if (node.as<SourceGraph>() != nullptr) return {};
  for (const ValueData& result : node.results) {
    const int64_t needed = first_opset_with(result.type);
    if (needed > opset_) return needs_opset(needed, to_string(result.type.dtype()));
  }
  if (node.as<Const>() != nullptr || !node.regions.empty()) return {};
  Spelling s(opset_);
  Legality verdict = spell(s, node).verdict;
  for (const SpelledCall& call : s.calls()) verdict = verdict ? verdict : check_call(call, opset_);
  return verdict;
}

int64_t default_opset(const Graph& graph) {
  int64_t opset = 18;
  for (const Value input : graph.parameters())
    opset = std::max(opset, first_opset_with(input.type()));
  for_each_node(graph, [&](const Node& node) {
    for (const ValueData& result : node.results)
      opset = std::max(opset, first_opset_with(result.type));
  });
  return opset;
}

Spelled spell(Spelling& s, const Node& node) {
  static const Spellers table =
      chain(chain(conv_spellers(), elementwise_spellers(), index_spellers()),
            chain(layer_spellers(), shape_spellers(), transformer_spellers()));
  return spell_by(table, s, node);
}

int64_t code_of(DType dtype) {
  const auto matches = [dtype](const auto& entry) { return entry.second == dtype; };
  return std::find_if(kDataTypes.begin(), kDataTypes.end(), matches)->first;
}

Term converted(Spelling& s, const Term& term, DType from, DType to) {
  if (from == to) return term;
  const Value* value = term.as<Value>();
  if (value != nullptr && value->constant() != nullptr) return value->constant()->load().cast(to);
  return s.call("Cast", {term}, {{"to", code_of(to)}});
}

Terms call_with_list(Spelling& s, size_t result_count, const std::string& op, const Term& x,
                     const std::string& name, const Ints& list, int64_t since,
                     Attributes attributes) {
  if (s.version() >= since)
    return s.call_for(result_count, op, {x, Tensor::vector(list)}, attributes);
  attributes.push_back({name, list});
  return s.call_for(result_count, op, {x}, attributes);
}

Objection needs_opset(int64_t opset, std::string_view what, Rule remedy) {
  return {fmt::format("{} needs opset {}", what, opset), std::move(remedy)};
}

}  // namespace pippin::onnx
