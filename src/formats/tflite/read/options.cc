#include "formats/tflite/read/options.h"

#include <array>
#include <cstring>

#include "base/lists.h"

namespace pippin::tflite {
namespace {

using enum OptionField::Kind;

constexpr OptionField kActivation{"fused_activation_function", kEnum};
constexpr OptionField kPadding{"padding", kEnumFromOne};
constexpr OptionField kUnused{"", kGap};

// clang-format off
const std::vector<OptionsLayout>& layouts() {
  static const std::vector<OptionsLayout> all = {
    {"Conv2DOptions", 1, {"CONV_2D"},
     {kPadding, {"stride_w", kInt}, {"stride_h", kInt}, kActivation,
      {"dilation_w_factor", kInt, 1}, {"dilation_h_factor", kInt, 1}}},
    {"DepthwiseConv2DOptions", 2, {"DEPTHWISE_CONV_2D"},
     {kPadding, {"stride_w", kInt}, {"stride_h", kInt}, {"depth_multiplier", kInt}, kActivation,
      {"dilation_w_factor", kInt, 1}, {"dilation_h_factor", kInt, 1}}},
    {"Pool2DOptions", 5, {"AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"},
     {kPadding, {"stride_w", kInt}, {"stride_h", kInt}, {"filter_width", kInt},
      {"filter_height", kInt}, kActivation}},
    {"SVDFOptions", 6, {"SVDF"}, {{"rank", kInt}, kActivation}},
    {"RNNOptions", 7, {"RNN"}, {kActivation}},
    {"FullyConnectedOptions", 8, {"FULLY_CONNECTED"},
     {kActivation, {"weights_format", kEnum}, {"keep_num_dims", kBool}}},
    {"SoftmaxOptions", 9, {"SOFTMAX"}, {{"beta", kFloat}}},
    {"ConcatenationOptions", 10, {"CONCATENATION"}, {{"axis", kInt}, kActivation}},
    {"AddOptions", 11, {"ADD"}, {kActivation}},
    {"L2NormOptions", 12, {"L2_NORMALIZATION"}, {kActivation}},
    {"LocalResponseNormalizationOptions", 13, {"LOCAL_RESPONSE_NORMALIZATION"},
     {{"radius", kInt}, {"bias", kFloat}, {"alpha", kFloat}, {"beta", kFloat}}},
    {"LSTMOptions", 14, {"LSTM"},
     {kActivation, {"cell_clip", kFloat}, {"proj_clip", kFloat}, {"kernel_type", kEnum}}},
    {"ResizeBilinearOptions", 15, {"RESIZE_BILINEAR"},
     {kUnused, kUnused, {"align_corners", kBool}, {"half_pixel_centers", kBool}}},
    {"ReshapeOptions", 17, {"RESHAPE"}, {{"new_shape", kInts}}},
    {"SpaceToDepthOptions", 19, {"SPACE_TO_DEPTH"}, {{"block_size", kInt}}},
    {"MulOptions", 21, {"MUL"}, {kActivation}},
    {"GatherOptions", 23, {"GATHER"}, {{"axis", kInt}, {"batch_dims", kInt}}},
    {"ReducerOptions", 27,
     {"MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"},
     {{"keep_dims", kBool}}},
    {"SubOptions", 28, {"SUB"}, {kActivation}},
    {"DivOptions", 29, {"DIV"}, {kActivation}},
    {"SqueezeOptions", 30, {"SQUEEZE"}, {{"squeeze_dims", kInts}}},
    {"SequenceRNNOptions", 31, {"UNIDIRECTIONAL_SEQUENCE_RNN"},
     {{"time_major", kBool}, kActivation}},
    {"StridedSliceOptions", 32, {"STRIDED_SLICE"},
     {{"begin_mask", kInt}, {"end_mask", kInt}, {"ellipsis_mask", kInt}, {"new_axis_mask", kInt},
      {"shrink_axis_mask", kInt}, {"offset", kBool}}},
    {"TransposeConvOptions", 49, {"TRANSPOSE_CONV"},
     {kPadding, {"stride_w", kInt}, {"stride_h", kInt}, kActivation}},
    {"FakeQuantOptions", 58, {"FAKE_QUANT"},
     {{"min", kFloat}, {"max", kFloat}, {"num_bits", kInt}, {"narrow_range", kBool}}},
    {"PackOptions", 59, {"PACK"}, {{"values_count", kInt}, {"axis", kInt}}},
    {"OneHotOptions", 61, {"ONE_HOT"}, {{"axis", kInt}}},
    {"UnpackOptions", 64, {"UNPACK"}, {{"num", kInt}, {"axis", kInt}}},
    {"BidirectionalSequenceLSTMOptions", 69, {"BIDIRECTIONAL_SEQUENCE_LSTM"},
     {kActivation, {"cell_clip", kFloat}, {"proj_clip", kFloat}, {"merge_outputs", kBool},
      {"time_major", kBool, 1}}},
    {"BidirectionalSequenceRNNOptions", 70, {"BIDIRECTIONAL_SEQUENCE_RNN"},
     {{"time_major", kBool}, kActivation, {"merge_outputs", kBool}}},
    {"UnidirectionalSequenceLSTMOptions", 71, {"UNIDIRECTIONAL_SEQUENCE_LSTM"},
     {kActivation, {"cell_clip", kFloat}, {"proj_clip", kFloat}, {"time_major", kBool}}},
    {"ResizeNearestNeighborOptions", 74, {"RESIZE_NEAREST_NEIGHBOR"},
     {{"align_corners", kBool}, {"half_pixel_centers", kBool}}},
    {"LeakyReluOptions", 75, {"LEAKY_RELU"}, {{"alpha", kFloat}}},
    {"MirrorPadOptions", 77, {"MIRROR_PAD"}, {{"mode", kEnumFromOne}}},
    {"ReverseSequenceOptions", 87, {"REVERSE_SEQUENCE"}, {{"seq_dim", kInt}, {"batch_dim", kInt}}},
    {"IfOptions", 92, {"IF"}, {{"then_subgraph_index", kInt}, {"else_subgraph_index", kInt}}},
    {"WhileOptions", 93, {"WHILE"}, {{"cond_subgraph_index", kInt}, {"body_subgraph_index", kInt}}},
    {"DepthToSpaceOptions", 94, {"DEPTH_TO_SPACE"}, {{"block_size", kInt}}},
    {"BatchMatMulOptions", 101, {"BATCH_MATMUL"}, {{"adj_x", kBool}, {"adj_y", kBool}}},
    {"CumsumOptions", 102, {"CUMSUM"}, {{"exclusive", kBool}, {"reverse", kBool}}},
    {"CallOnceOptions", 103, {"CALL_ONCE"}, {{"init_subgraph_index", kInt}}},
    {"Conv3DOptions", 106, {"CONV_3D", "CONV_3D_TRANSPOSE"},
     {kPadding, {"stride_d", kInt}, {"stride_w", kInt}, {"stride_h", kInt}, kActivation,
      {"dilation_d_factor", kInt, 1}, {"dilation_w_factor", kInt, 1},
      {"dilation_h_factor", kInt, 1}},
     {0, 2, 3, 1, 6, 7, 5, 4}},
    {"HashtableOptions", 107, {"HASHTABLE"}, {{"table_id", kInt}}},
    {"VarHandleOptions", 111, {"VAR_HANDLE"}, {{"container", kText}, {"shared_name", kText}}},
    {"BucketizeOptions", 115, {"BUCKETIZE"}, {{"boundaries", kFloats}}},
    {"GeluOptions", 116, {"GELU"}, {{"approximate", kBool}}},
    {"StablehloScatterOptions", OptionsLayout::kSecondUnion + 7, {"STABLEHLO_SCATTER"},
     {{"indices_are_sorted", kBool}, {"update_window_dims", kLongs},
      {"inserted_window_dims", kLongs}, {"scatter_dims_to_operand_dims", kLongs},
      {"index_vector_dim", kLong}, {"unique_indices", kBool},
      {"update_computation_subgraph_index", kInt}}},
    {"StablehloPadOptions", OptionsLayout::kSecondUnion + 10, {"STABLEHLO_PAD"},
     {{"edge_padding_low", kLongs}, {"edge_padding_high", kLongs}, {"interior_padding", kLongs}}},
    {"StablehloReduceWindowOptions", OptionsLayout::kSecondUnion + 13, {"STABLEHLO_REDUCE_WINDOW"},
     {{"window_dimensions", kLongs}, {"window_strides", kLongs}, {"base_dilations", kLongs},
      {"window_dilations", kLongs}, {"padding", kLongs}, {"body_subgraph_index", kInt}}},
    {"StablehloGatherOptions", OptionsLayout::kSecondUnion + 16, {"STABLEHLO_GATHER"},
     {{"offset_dims", kLongs}, {"collapsed_slice_dims", kLongs}, {"start_index_map", kLongs},
      {"index_vector_dim", kLong}, {"slice_sizes", kLongs}}},
    {"StableHLOCompositeOptions", OptionsLayout::kSecondUnion + 21, {"STABLEHLO_COMPOSITE"},
     {{"name", kText}, {"decomposition_subgraph_index", kInt}}},
    {"StablehloCaseOptions", OptionsLayout::kSecondUnion + 23, {"STABLEHLO_CASE"},
     {{"branch_subgraph_indices", kInts}}},
  };
  return all;
}
// clang-format on

/// Reads the members of a C struct in order.
class StructCursor {
 public:
  explicit StructCursor(const void* data) : data_(static_cast<const std::byte*>(data)) {}

  Options::Entry next(OptionField::Kind kind) {
    switch (kind) {
      case kBool: return int64_t{take<uint8_t>()};
      case kEnumFromOne: return int64_t{take<int32_t>()} - 1;
      case kFloat: return double{take<float>()};
      case kInts: {
        const auto entries = take<std::array<int32_t, 8>>();
        return sublist(Ints(entries.begin(), entries.end()), 0, take<int32_t>());
      }
      case kFloats: {
        const auto count = take<int32_t>();
        const auto* first = take<const float*>();
        return std::vector<float>(first, first + count);
      }
      case kText: {
        const auto* text = take<const char*>();
        return std::string(text != nullptr ? text : "");
      }
      default: return int64_t{take<int32_t>()};
    }
  }

 private:
  template <class T>
  T take() {
    offset_ = (offset_ + alignof(T) - 1) / alignof(T) * alignof(T);
    T member;
    // NOLINTNEXTLINE(bugprone-multi-level-implicit-pointer-conversion)
    std::memcpy(&member, data_ + offset_, sizeof(T));
    offset_ += sizeof(T);
    return member;
  }

  const std::byte* data_;
  size_t offset_ = 0;
};

}  // namespace

const OptionsLayout* options_layout(std::string_view operator_name) {
  for (const OptionsLayout& layout : layouts()) {
    if (contains(layout.operators, operator_name)) return &layout;
  }
  return nullptr;
}

Options::Options(const OptionsLayout& layout) {
  for (const OptionField& field : layout.fields) {
    switch (field.kind) {
      case kGap: break;
      case kFloat: set(field.name, static_cast<double>(field.fallback)); break;
      case kInts:
      case kLongs: set(field.name, Ints()); break;
      case kFloats: set(field.name, std::vector<float>()); break;
      case kText: set(field.name, std::string()); break;
      default: set(field.name, int64_t{field.fallback});
    }
  }
}

Options Options::from_struct(const OptionsLayout& layout, const void* data) {
  Options options(layout);
  if (data == nullptr || layout.is_in_second_union()) return options;
  StructCursor cursor(data);
  const Ints& order = layout.struct_order;
  for (const OptionField& field : order.empty() ? layout.fields : pick(layout.fields, order)) {
    if (field.kind != kGap) options.set(field.name, cursor.next(field.kind));
  }
  return options;
}

}  // namespace pippin::tflite
