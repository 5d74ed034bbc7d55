#include "formats/onnx/read/table.h"

#include <unordered_map>

#include "formats/onnx/read/read.h"

namespace pippin::onnx {
namespace {

using Table = std::unordered_map<std::string_view, Importers>;

Table make_table() {
  Table table;
  for (const auto family :
       {attention_importers,   contrib_importers,     control_importers,   conv_importers,
        detection_importers,   elementwise_importers, expert_importers,    image_importers,
        index_importers,       linear_importers,      ml_importers,        norm_importers,
        packing_importers,     quantize_importers,    recurrent_importers, reduce_importers,
        sequence_importers,    shape_importers,       signal_importers,    source_importers,
        state_space_importers, text_importers}) {
    for (const Importer& row : family()) table[row.op].push_back(row);
  }
  return table;
}

bool is_among(const std::string& op, std::string_view names) {
  return names.find(" " + op + " ") != std::string_view::npos;
}

// The ops whose first result has these types. The lists start and end with a space.
constexpr std::string_view kGiveInt64 = " ArgMax ArgMin NonMaxSuppression NonZero ";
constexpr std::string_view kGiveBool =
    " And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or Xor ";
constexpr std::string_view kGiveInputType =
    " Abs Add AveragePool BatchNormalization Ceil Clip Compress Concat Conv ConvTranspose Cos "
    "CumSum"
    " DepthToSpace Div Dropout Einsum Elu Erf Exp Expand Flatten Floor GRU Gather GatherElements"
    " GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool GridSample HardSigmoid HardSwish"
    " InstanceNormalization LSTM LayerNormalization LeakyRelu Log LogSoftmax MatMul Max MaxPool "
    "Mean"
    " Min Mod Mul Neg PRelu Pad Pow RNN Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin"
    " ReduceProd ReduceSum Relu Reshape Resize Round ScatterElements ScatterND Sigmoid Sign Sin "
    "Slice"
    " Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Trilu"
    " Unsqueeze Upsample ";

Type like(Value value) {
  return value && value.type().is_tensor() ? Type::unranked(value.dtype()) : Type();
}

}  // namespace

int64_t newest_opset(std::string_view domain) {
  if (domain.empty()) return 29;
  return domain == "ai.onnx.ml" ? 5 : INT64_MAX;  // Other domains do not count their changes.
}

const Importer* find_importer(const std::string& op, int64_t opset) {
  static const Table table = make_table();
  const auto rows = table.find(op);
  if (rows == table.end()) return nullptr;
  const Importer* newest = nullptr;
  for (const Importer& row : rows->second) {
    if (row.since <= opset && (newest == nullptr || row.since > newest->since)) newest = &row;
  }
  return newest;
}

std::map<std::string, int64_t> known_ops() {
  std::map<std::string, int64_t> ops;
  for (const auto& [op, rows] : make_table()) ops.emplace(op, rows.front().since);
  return ops;
}

std::string why_unknown(const std::string& op) {
  if (op.starts_with("com.microsoft.nchwc.") || op.starts_with("com.ms.internal.nhwc.")) {
    return "onnxruntime laid this op out for one processor; use the model from before it was "
           "optimised, or save it at the level ORT_ENABLE_EXTENDED";
  }
  return "the op is not known";
}

Type known_result_type(const std::string& op, OnnxNode& n, size_t result) {
  if (is_among(op, " Split LSTM GRU RNN ")) return like(n[0]);
  if (result > 0) return is_among(op, " TopK MaxPool ") ? Type::unranked(DType::kInt64) : Type();
  if (op == "Shape") return {DType::kInt64, {Dim::fresh()}};
  if (op == "Size") return {DType::kInt64, {}};
  if (op == "CastLike" || op == "Where") return like(n[1]);
  if (is_among(op, kGiveInt64)) return Type::unranked(DType::kInt64);
  if (is_among(op, kGiveBool)) return Type::unranked(DType::kBool);
  if (is_among(op, kGiveInputType)) return like(n[0]);
  try {
    if (op == "Cast") return Type::unranked(n.dtype("to"));
    if (op != "ConstantOfShape") return {};
    return Type::unranked(n.has("value") ? n.tensor("value").dtype() : DType::kFloat32);
  } catch (const Error&) {
    return {};  // The attribute is what could not be imported.
  }
}

}  // namespace pippin::onnx
