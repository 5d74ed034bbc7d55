// The parameters of each op in each opset.
#include <array>

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/program/read/rules.h"

namespace pippin::coreml {
namespace {

/// A row holds for its ops until a later one replaces it. A parameter is written `name:type`, then
/// `!` if it must be constant and `?` if it has no default and may be left out. A type is a list of
/// element types, `any`, or a variable such as `T`: parameters that share one must agree.
struct OpSignature {
  int since;
  std::string_view ops;
  std::string_view parameters;
  std::string_view variables = {};
};

constexpr auto kSignatures = std::to_array<OpSignature>({
    {kIos15, "abs exp2 sign square", "x:f16|f32|i32"},
    {kIos15,
     "acos asin atan atanh ceil cos cosh erf exp floor relu relu6 round sigmoid silu sin sinh "
     "softplus softsign sqrt tan tanh",
     "x:f16|f32"},
    {kIos15,
     "add equal floor_div greater greater_equal less less_equal maximum minimum mod mul not_equal "
     "pow real_div sub",
     "x:T y:T", "T=f16|f32|i32"},
    {kIos15, "affine",
     "x:T transform_matrix:T output_height:i32! output_width:i32! sampling_mode:string! "
     "padding_mode:string! padding_value:T! coordinates_mode:string! align_corners:bool!",
     "T=f16|f32"},
    {kIos15, "argsort", "x:f16|f32|i32 axis:i32! ascending:bool!"},
    {kIos15, "avg_pool",
     "exclude_padding_from_average:bool! x:f16|f32 kernel_sizes:i32! strides:i32! pad_type:string! "
     "pad:i32! ceil_mode:bool!"},
    {kIos15, "band_part", "x:bool|f16|f32|i32 lower:i32! upper:i32!"},
    {kIos15, "batch_norm", "x:T mean:T! variance:T! gamma:T!? beta:T!? epsilon:T!", "T=f16|f32"},
    {kIos15, "batch_to_space", "x:f16|f32 block_shape:i32! crops:i32!"},
    {kIos15, "cast", "x:bool|f16|f32|i32 dtype:string!"},
    {kIos15, "clamped_relu clip linear_activation scaled_tanh sigmoid_hard softplus_parametric",
     "x:T alpha:T! beta:T!", "T=f16|f32"},
    {kIos15, "classify", "probabilities:f32 classes:any!"},
    {kIos15, "concat", "values:any axis:i32! interleave:bool!"},
    {kIos15, "cond", "pred:bool"},
    {kIos15, "const", "val:any!"},
    {kIos15, "conv",
     "x:T weight:T bias:T!? strides:i32! pad_type:string! pad:i32! dilations:i32! groups:i32!",
     "T=f16|f32"},
    {kIos15, "conv_transpose",
     "x:T weight:T! bias:T!? pad:i32! output_shape:i32!? pad_type:string! strides:i32! "
     "dilations:i32! groups:i32!",
     "T=f16|f32"},
    {kIos15, "crop", "x:f16|f32 crop_height:i32! crop_width:i32!"},
    {kIos15, "crop_resize",
     "x:T roi:T target_height:i32! target_width:i32! normalized_coordinates:bool! "
     "spatial_scale:f32! box_coordinate_mode:string! sampling_mode:string!",
     "T=f16|f32"},
    {kIos15, "cumsum", "x:f16|f32|i32 axis:i32! exclusive:bool! reverse:bool!"},
    {kIos15, "depth_to_space space_to_depth", "x:f16|f32 block_size:i32!"},
    {kIos15, "einsum", "values:any equation:string!"},
    {kIos15, "elu leaky_relu prelu thresholded_relu", "x:T alpha:T!", "T=f16|f32"},
    {kIos15, "expand_dims", "x:bool|f16|f32|i32 axes:i32!"},
    {kIos15, "fill", "shape:i32 value:bool|f16|f32|i32!"},
    {kIos15, "flatten2d", "x:bool|f16|f32|i32 axis:i32!"},
    {kIos15, "gather gather_along_axis", "x:f16|f32|i32 indices:i32 axis:i32!"},
    {kIos15, "gather_nd", "x:f16|f32|i32 indices:i32"},
    {kIos15, "gelu", "x:f16|f32 mode:string!"},
    {kIos15, "gru",
     "x:f32 initial_h:f32 weight_ih:f32! weight_hh:f32! bias:f32!? direction:string! "
     "output_sequence:bool! recurrent_activation:string! activation:string!"},
    {kIos15, "identity", "x:any"},
    {kIos15, "instance_norm", "x:T gamma:T!? beta:T!? epsilon:T!", "T=f16|f32"},
    {kIos15, "inverse l2_norm log rsqrt", "x:T epsilon:T!", "T=f16|f32"},
    {kIos15, "l2_pool max_pool",
     "x:f16|f32 kernel_sizes:i32! strides:i32! pad_type:string! pad:i32! ceil_mode:bool!"},
    {kIos15, "layer_norm", "x:T axes:i32! gamma:T!? beta:T!? epsilon:T!", "T=f16|f32"},
    {kIos15, "linear", "x:T weight:T! bias:T!", "T=f16|f32|i32"},
    {kIos15, "list_gather", "ls:any indices:i32"},
    {kIos15, "list_length", "ls:any"},
    {kIos15, "list_read", "ls:any index:i32"},
    {kIos15, "list_scatter", "ls:any indices:i32 value:bool|f16|f32|i32"},
    {kIos15, "list_write", "ls:any index:i32 value:bool|f16|f32|i32"},
    {kIos15, "local_response_norm", "x:T size:i32! alpha:T! beta:T! k:T!", "T=f16|f32"},
    {kIos15, "logical_and logical_or logical_xor", "x:bool y:bool"},
    {kIos15, "logical_not", "x:bool"},
    {kIos15, "lstm",
     "x:f32 initial_h:f32 initial_c:f32 weight_ih:f32! weight_hh:f32! bias:f32!? peephole:f32!? "
     "weight_ih_back:f32!? weight_hh_back:f32!? bias_back:f32!? peephole_back:f32!? "
     "direction:string! output_sequence:bool! recurrent_activation:string! cell_activation:string! "
     "activation:string! clip:f32!?"},
    {kIos15, "make_list", "init_length:i32 dynamic_length:bool! elem_shape:any dtype:string!"},
    {kIos15, "matmul", "x:T y:T transpose_x:bool! transpose_y:bool!", "T=f16|f32|i32"},
    {kIos15, "non_maximum_suppression",
     "boxes:T scores:T iou_threshold:T! score_threshold:T! max_boxes:i32! "
     "per_class_suppression:bool!",
     "T=f16|f32"},
    {kIos15, "non_zero shape", "x:bool|f16|f32|i32"},
    {kIos15, "one_hot", "indices:i32 one_hot_vector_size:i32 axis:i32! on_value:T! off_value:T!",
     "T=bool|f16|f32|i32"},
    {kIos15, "pad", "x:T pad:i32 mode:string! constant_val:T!", "T=f16|f32"},
    {kIos15, "pixel_shuffle", "x:f16|f32 upscale_factor:i32!"},
    {kIos15, "random_bernoulli", "shape:i32 prob:f16|f32! seed:i32!"},
    {kIos15, "random_categorical", "x:f16|f32 mode:string! size:i32! seed:i32!"},
    {kIos15, "random_normal", "shape:i32 mean:T! stddev:T! seed:i32!", "T=f16|f32"},
    {kIos15, "random_uniform", "shape:i32 low:T! high:T! seed:i32!", "T=f16|f32"},
    {kIos15, "range_1d", "end:T start:T step:T", "T=f16|f32|i32"},
    {kIos15, "reduce_argmax reduce_argmin", "x:f16|f32|i32 axis:i32! keep_dims:bool!"},
    {kIos15,
     "reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean "
     "reduce_min reduce_prod reduce_sum reduce_sum_square",
     "x:f16|f32|i32 axes:i32!? keep_dims:bool!"},
    {kIos15, "resample",
     "x:T coordinates:f32|i32 sampling_mode:string! padding_mode:string! padding_value:T! "
     "coordinates_mode:string! align_corners:bool!",
     "T=f16|f32"},
    {kIos15, "reshape", "x:bool|f16|f32|i32 shape:i32"},
    {kIos15, "resize_bilinear",
     "x:f16|f32 target_size_height:i32! target_size_width:i32! sampling_mode:string!"},
    {kIos15, "resize_nearest_neighbor", "x:f16|f32 target_size_height:i32! target_size_width:i32!"},
    {kIos15, "reverse squeeze", "x:bool|f16|f32|i32 axes:i32!?"},
    {kIos15, "reverse_sequence", "x:bool|f16|f32|i32 lengths:i32 seq_axis:i32! batch_axis:i32!"},
    {kIos15, "rnn",
     "x:f32 initial_h:f32 weight_ih:f32! weight_hh:f32! bias:f32!? direction:string! "
     "output_sequence:bool! activation:string!"},
    {kIos15, "scatter scatter_along_axis", "data:T indices:i32 updates:T axis:i32! mode:string!",
     "T=f16|f32|i32"},
    {kIos15, "scatter_nd", "data:T indices:i32 updates:T mode:string!", "T=f16|f32|i32"},
    {kIos15, "select", "cond:bool a:T b:T", "T=bool|f16|f32|i32"},
    {kIos15, "slice_by_index",
     "x:bool|f16|f32|i32 begin:i32 end:i32 stride:i32!? begin_mask:bool!? end_mask:bool!? "
     "squeeze_mask:bool!?"},
    {kIos15, "slice_by_size", "x:bool|f16|f32|i32 begin:i32 size:i32"},
    {kIos15, "sliding_windows", "x:f16|f32|i32 axis:i32! size:i32! stride:i32!"},
    {kIos15, "softmax", "x:f16|f32 axis:i32!"},
    {kIos15, "space_to_batch", "x:f16|f32 block_shape:i32! paddings:i32!"},
    {kIos15, "split", "x:bool|f16|f32|i32 num_splits:i32!? split_sizes:i32!? axis:i32!"},
    {kIos15, "stack", "values:any axis:i32!"},
    {kIos15, "threshold", "x:T alpha:T!", "T=f16|f32|i32"},
    {kIos15, "tile", "x:bool|f16|f32|i32 reps:i32"},
    {kIos15, "topk", "x:f16|f32|i32 k:i32! axis:i32! ascending:bool!"},
    {kIos15, "transpose", "x:bool|f16|f32|i32 perm:i32!"},
    {kIos15, "upsample_bilinear",
     "x:f16|f32 scale_factor_height:U! scale_factor_width:U! align_corners:bool!", "U=f32|i32"},
    {kIos15, "upsample_nearest_neighbor", "x:f16|f32 scale_factor_height:U! scale_factor_width:U!",
     "U=f32|i32"},
    {kIos15, "while_loop", "loop_vars:any"},
    {kIos16, "constexpr_affine_dequantize",
     "quantized_data:i8|u8! zero_point:f32|i8|u8! scale:f16|f32! axis:i32!"},
    {kIos16, "constexpr_cast", "source_val:f16! output_dtype:string!"},
    {kIos16, "constexpr_lut_to_dense", "indices:u8! lut:f16|f32|i8|u8! shape:u32!"},
    {kIos16, "constexpr_sparse_to_dense", "nonzero_data:f16|f32|i8|u8! mask:u8! shape:u32!"},
    {kIos16, "crop_resize",
     "x:T roi:T target_height:i32! target_width:i32! normalized_coordinates:bool! "
     "spatial_scale:f32! box_coordinate_mode:string! sampling_mode:string! pad_value:T!",
     "T=f16|f32"},
    {kIos16, "fill_like", "ref_tensor:bool|f16|f32|i32 value:bool|f16|f32|i32!"},
    {kIos16, "gather", "x:f16|f32|i32 indices:i16|i32|u16 axis:i32! batch_dims:i32!"},
    {kIos16, "gather_along_axis", "x:f16|f32|i32 indices:i16|i32|u16 axis:i32!"},
    {kIos16, "gather_nd", "x:f16|f32|i32 indices:i16|i32|u16 batch_dims:i32!"},
    {kIos16, "pixel_unshuffle", "x:f16|f32 downscale_factor:u32!"},
    {kIos16, "resample",
     "x:T coordinates:f16|f32|i32 sampling_mode:string! padding_mode:string! padding_value:T! "
     "coordinates_mode:string! align_corners:bool!",
     "T=f16|f32"},
    {kIos16, "reshape_like",
     "x:bool|f16|f32|i32 ref_tensors:any begins:any ends:any end_masks:any"},
    {kIos16, "topk",
     "x:f16|f32|i32 k:i32! axis:i32! ascending:bool! sort:bool! return_indices:bool!"},
    {kIos16, "upsample_bilinear",
     "x:f16|f32 scale_factor_height:U! scale_factor_width:U! align_corners:bool! "
     "half_pixel_centers:bool!?",
     "U=f32|i32"},
    {kIos17, "batch_norm", "x:f16|f32 mean:U! variance:U! gamma:U!? beta:U!? epsilon:U!",
     "U=f16|f32"},
    {kIos17, "cast", "x:bool|f16|f32|i16|i32|i8|u16|u8 dtype:string!"},
    {kIos17, "clamped_relu linear_activation scaled_tanh sigmoid_hard softplus_parametric",
     "x:f16|f32 alpha:U! beta:U!", "U=f16|f32"},
    {kIos17, "conv",
     "x:f16|f32 weight:U bias:U? strides:i32! pad_type:string! pad:i32! dilations:i32! groups:i32!",
     "U=f16|f32"},
    {kIos17, "conv_transpose",
     "x:f16|f32 weight:U bias:U? pad:i32! output_shape:i32!? pad_type:string! strides:i32! "
     "dilations:i32! groups:i32!",
     "U=f16|f32"},
    {kIos17, "crop_resize",
     "x:T boxes:f16|f32|u16 box_indices:i32|u16? target_height:i32! target_width:i32! "
     "normalized_coordinates:bool! spatial_scale:f32! box_coordinate_mode:string! "
     "sampling_mode:string! pad_value:T!",
     "T=f16|f32"},
    {kIos17, "dequantize", "input:SrcT zero_point:SrcT!? scale:f16|f32! axis:i32!?", "SrcT=i8|u8"},
    {kIos17, "elu leaky_relu prelu thresholded_relu", "x:f16|f32 alpha:f16|f32!"},
    {kIos17, "expand_dims", "x:bool|f16|f32|i16|i32|i8|u16|u8 axes:i32!"},
    {kIos17, "gather",
     "x:f16|f32|i16|i32|i8|u16|u8 indices:i16|i32|i8|u16|u8 axis:i32! batch_dims:i32! "
     "validate_indices:bool!"},
    {kIos17, "gather_along_axis",
     "x:f16|f32|i16|i32|i8|u16|u8 indices:i16|i32|i8|u16|u8 axis:i32! validate_indices:bool!"},
    {kIos17, "gather_nd",
     "x:f16|f32|i16|i32|i8|u16|u8 indices:i16|i32|i8|u16|u8 batch_dims:i32! "
     "validate_indices:bool!"},
    {kIos17, "gru",
     "x:T initial_h:T weight_ih:T! weight_hh:T! bias:T!? direction:string! output_sequence:bool! "
     "recurrent_activation:string! activation:string!",
     "T=f16|f32"},
    {kIos17, "instance_norm", "x:f16|f32 gamma:U!? beta:U!? epsilon:U!", "U=f16|f32"},
    {kIos17, "inverse l2_norm log rsqrt", "x:f16|f32 epsilon:f16|f32!"},
    {kIos17, "layer_norm", "x:f16|f32 axes:i32! gamma:U!? beta:U!? epsilon:U!", "U=f16|f32"},
    {kIos17, "linear", "x:f16|f32|i32 weight:U! bias:U!", "U=f16|f32|i32"},
    {kIos17, "local_response_norm", "x:f16|f32 size:i32! alpha:U! beta:U! k:U!", "U=f16|f32"},
    {kIos17, "lstm",
     "x:T initial_h:T initial_c:T weight_ih:T! weight_hh:T! bias:T!? peephole:T!? "
     "weight_ih_back:T!? weight_hh_back:T!? bias_back:T!? peephole_back:T!? direction:string! "
     "output_sequence:bool! recurrent_activation:string! cell_activation:string! "
     "activation:string! clip:T!?",
     "T=f16|f32"},
    {kIos17, "matmul", "x:f16|f32|i32 y:f16|f32|i32 transpose_x:bool! transpose_y:bool!"},
    {kIos17, "non_maximum_suppression",
     "boxes:T scores:T iou_threshold:T! max_boxes:i32! per_class_suppression:bool!", "T=f16|f32"},
    {kIos17, "quantize",
     "input:SrcT zero_point:i8|u8!? scale:SrcT! axis:i32!? output_dtype:string!", "SrcT=f16|f32"},
    {kIos17, "reduce_argmax reduce_argmin",
     "x:f16|f32|i32 axis:i32! keep_dims:bool! output_dtype:string!"},
    {kIos17, "resample",
     "x:T coordinates:f16|f32|i16|i32|i8|u16|u8 sampling_mode:string! padding_mode:string! "
     "padding_value:T! coordinates_mode:string! align_corners:bool!",
     "T=f16|f32"},
    {kIos17, "reshape", "x:bool|f16|f32|i16|i32|i8|u16|u8 shape:i16|i32|i8"},
    {kIos17, "reshape_like",
     "x:bool|f16|f32|i16|i32|i8|u16|u8 ref_tensors:any begins:any ends:any end_masks:any"},
    {kIos17, "resize",
     "x:f16|f32|i32 shape:i16|i32|u16|u32 resized_dims:u32! interpolation_mode:string! "
     "sampling_mode:string!"},
    {kIos17, "reverse squeeze", "x:bool|f16|f32|i16|i32|i8|u16|u8 axes:i32!?"},
    {kIos17, "reverse_sequence",
     "x:bool|f16|f32|i16|i32|i8|u16|u8 lengths:i16|i32|i8 seq_axis:i32! batch_axis:i32!"},
    {kIos17, "rnn",
     "x:T initial_h:T weight_ih:T! weight_hh:T! bias:T!? direction:string! output_sequence:bool! "
     "activation:string!",
     "T=f16|f32"},
    {kIos17, "scatter scatter_along_axis",
     "data:T indices:i32 updates:T axis:i32! mode:string! validate_indices:bool!", "T=f16|f32|i32"},
    {kIos17, "scatter_nd", "data:T indices:i32 updates:T mode:string! validate_indices:bool!",
     "T=f16|f32|i32"},
    {kIos17, "slice_by_index",
     "x:bool|f16|f32|i16|i32|i8|u16|u8 begin:U end:U stride:U!? begin_mask:bool!? end_mask:bool!? "
     "squeeze_mask:bool!?",
     "U=i16|i32|i8"},
    {kIos17, "slice_by_size", "x:bool|f16|f32|i16|i32|i8|u16|u8 begin:U size:U", "U=i16|i32|i8"},
    {kIos17, "sliding_windows", "x:bool|f16|f32|i16|i32|i8|u16|u8 axis:i32! size:i32! stride:i32!"},
    {kIos17, "topk",
     "x:f16|f32|i16|i32|i8|u16|u8 k:i16|i32|i8! axis:i32! ascending:bool! sort:bool! "
     "return_indices:bool! output_indices_dtype:string!"},
    {kIos17, "transpose", "x:bool|f16|f32|i16|i32|i8|u16|u8 perm:i32!"},
    {kIos18, "constexpr_blockwise_shift_scale",
     "data:f16|f32|i4|i8|u4|u8! scale:f16|f32! offset:f16|f32|i4|i8|u4|u8!?"},
    {kIos18, "constexpr_lut_to_dense", "indices:u2|u4|u8! lut:f16|f32|i8|u8! vector_axis:i32!?"},
    {kIos18, "constexpr_lut_to_sparse",
     "indices_mask:u2! indices_nonzero_data:u2|u4|u8! lut:f16|f32|i8|u8! vector_axis:i32!?"},
    {kIos18, "constexpr_sparse_blockwise_shift_scale",
     "data_mask:u2! nonzero_data:f16|f32|i4|i8|u4|u8! scale:f16|f32! offset:f16|f32|i4|i8|u4|u8!?"},
    {kIos18, "constexpr_sparse_to_dense", "nonzero_data:f16|f32|i4|i8|u4|u8! mask:u2!"},
    {kIos18, "gru",
     "x:T initial_h:T weight_ih:T! weight_hh:T! bias:T!? direction:string! output_sequence:bool! "
     "recurrent_activation:string! activation:string! reset_after:bool!? input_bias:T!?",
     "T=f16|f32"},
    {kIos18, "read_state", "input:any"},
    {kIos18, "scaled_dot_product_attention", "query:T key:T value:T attn_mask:bool|f16|f32?",
     "T=f16|f32"},
    {kIos18, "slice_update",
     "x:T update:T begin:U end:U stride:U!? begin_mask:bool!? end_mask:bool!? squeeze_mask:bool!?",
     "T=bool|f16|f32|i16|i32|i8|u16|u8 U=i16|i32|i8"},
    {kIos18, "write_state", "input:any data:f16"},
});

std::vector<std::string_view> words(std::string_view text, char separator = ' ') {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

const OpSignature& signature_of(const Operation& op) {
  static const auto by_op = [] {
    std::map<std::string_view, std::vector<const OpSignature*>> rows;
    for (const OpSignature& row : kSignatures) {
      for (const std::string_view type : words(row.ops)) rows[type].push_back(&row);
    }
    return rows;
  }();
  const auto found = by_op.find(op.type);
  require(found != by_op.end(), "Core ML has no such op");
  const OpSignature* newest = found->second.front();
  require(newest->since <= op.spec, "the op needs {}", version_of_spec(newest->since).ios);
  for (const OpSignature* row : found->second) {
    if (row->since <= op.spec) newest = row;
  }
  return *newest;
}

std::string_view allowed_types(const OpSignature& signature, std::string_view type) {
  for (const std::string_view variable : words(signature.variables)) {
    const std::vector<std::string_view> sides = words(variable, '=');
    if (sides.front() == type) return sides.back();
  }
  return type;
}

}  // namespace

void check_signature(const Operation& op) {
  const OpSignature& signature = signature_of(op);
  std::vector<std::string_view> names;
  std::map<std::string_view, DType> bound;
  for (const std::string_view parameter : words(signature.parameters)) {
    const std::string_view name = words(parameter, ':').front();
    const std::string_view type =
        words(parameter.substr(0, parameter.find_first_of("!?")), ':').back();
    names.push_back(name);
    const auto argument = op.arguments.find(name);
    if (argument == op.arguments.end()) {
      require(parameter.ends_with('?'), "rule 1: the parameter '{}' is left out", name);
      continue;
    }
    require(argument->second.is_constant || !contains(parameter, '!'), "'{}' must be a constant",
            name);
    const std::string_view allowed = allowed_types(signature, type);
    for (const Value value : argument->second.values) {
      if (type == "any" || !value.type().is_tensor()) continue;
      const DType dtype = value.dtype();
      require(contains(words(allowed, '|'), to_string(dtype)),
              "'{}' is {}, but in {} it must be {}", name, dtype, version_of_spec(op.spec).opset,
              allowed);
      if (allowed == type) continue;
      const DType shared = bound.try_emplace(type, dtype).first->second;
      require(shared == dtype, "'{}' is {}, but another parameter makes it {}", name, dtype,
              shared);
    }
  }
  for (const auto& [name, argument] : op.arguments) {
    require(contains(names, name), "{} has no parameter '{}'", version_of_spec(op.spec).opset,
            name);
  }
}

}  // namespace pippin::coreml
