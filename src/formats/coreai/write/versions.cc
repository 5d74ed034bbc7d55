#include "formats/coreai/write/versions.h"

namespace pippin::coreai {
namespace {

constexpr uint64_t kFirstVersion = 20250707;

/// What Apple's tools write for a file with only that op. One that is not listed is no newer than
/// the dialect, or than the ops that come with it.
constexpr auto kVersions = std::to_array<std::pair<std::string_view, uint64_t>>({
    {"primitive.sub_v1", 20250717},
    {"primitive.mul_v1", 20250717},
    {"primitive.divide_v1", 20250717},
    {"primitive.sqrt_v1", 20250717},
    {"primitive.batch_matmul_v1", 20250723},
    {"primitive.gather_nd_v1", 20250723},
    {"primitive.cast_v1", 20250723},
    {"primitive.transpose_v1", 20250811},
    {"primitive.abs_v1", 20250814},
    {"primitive.exp_v1", 20250819},
    {"primitive.broadcast_in_dims_v1", 20250826},
    {"broadcasting_add_v1", 20250827},
    {"broadcasting_sub_v1", 20250827},
    {"broadcasting_mul_v1", 20250827},
    {"broadcasting_divide_v1", 20250827},
    {"primitive.concat_v1", 20250903},
    {"primitive.split_v1", 20250904},
    {"primitive.conv2d_v1", 20250905},
    {"primitive.broadcast_to_v1", 20250911},
    {"primitive.slice_v1", 20250922},
    {"sigmoid_v1", 20250922},
    {"primitive.equal_v1", 20250923},
    {"primitive.not_v1", 20250923},
    {"broadcasting_equal_v1", 20250923},
    {"primitive.expand_dims_v1", 20250924},
    {"primitive.pad_v1", 20250924},
    {"reduce_sum_v1", 20250926},
    {"reduce_product_v1", 20250926},
    {"primitive.floor_divide_v1", 20250928},
    {"primitive.modulo_v1", 20250928},
    {"primitive.maximum_v1", 20250928},
    {"primitive.minimum_v1", 20250928},
    {"primitive.bitwise_and_v1", 20250928},
    {"primitive.bitwise_or_v1", 20250928},
    {"primitive.bitwise_xor_v1", 20250928},
    {"primitive.pow_v1", 20250928},
    {"primitive.acos_v1", 20250928},
    {"primitive.acosh_v1", 20250928},
    {"primitive.asin_v1", 20250928},
    {"primitive.asinh_v1", 20250928},
    {"primitive.atan_v1", 20250928},
    {"primitive.atanh_v1", 20250928},
    {"primitive.cos_v1", 20250928},
    {"primitive.cosh_v1", 20250928},
    {"primitive.erf_v1", 20250928},
    {"primitive.log_v1", 20250928},
    {"primitive.rsqrt_v1", 20250928},
    {"primitive.sin_v1", 20250928},
    {"primitive.sinh_v1", 20250928},
    {"primitive.tan_v1", 20250928},
    {"primitive.tanh_v1", 20250928},
    {"broadcasting_floor_divide_v1", 20250930},
    {"broadcasting_modulo_v1", 20250930},
    {"broadcasting_pow_v1", 20250930},
    {"broadcasting_maximum_v1", 20250930},
    {"broadcasting_minimum_v1", 20250930},
    {"broadcasting_bitwise_and_v1", 20250930},
    {"broadcasting_bitwise_or_v1", 20250930},
    {"broadcasting_bitwise_xor_v1", 20250930},
    {"primitive.round_v1", 20251001},
    {"primitive.shrink_dims_v1", 20251002},
    {"primitive.not_equal_v1", 20251003},
    {"primitive.lut_to_dense_v1", 20251003},
    {"primitive.greater_v1", 20251013},
    {"primitive.logical_and_v1", 20251013},
    {"primitive.logical_or_v1", 20251013},
    {"primitive.logical_xor_v1", 20251013},
    {"primitive.range_v1", 20251017},
    {"primitive.sum_pool_2d_v1", 20251017},
    {"primitive.sum_pool_3d_v1", 20251017},
    {"primitive.max_pool_3d_v1", 20251017},
    {"all_v1", 20251017},
    {"any_v1", 20251017},
    {"primitive.where_v1", 20251023},
    {"primitive.conv3d_v1", 20251023},
    {"primitive.max_pool_2d_v1", 20251023},
    {"reduce_max_v1", 20251023},
    {"reduce_min_v1", 20251023},
    {"controlflow.if_v1", 20251023},
    {"controlflow.while_v1", 20251023},
    {"primitive.gelu_v1", 20251024},
    {"broadcasting_where_v1", 20251024},
    {"primitive.scatter_nd_v1", 20251027},
    {"primitive.argsort_v1", 20251028},
    {"primitive.gather_along_axis_v1", 20251028},
    {"argmax_v1", 20251028},
    {"primitive.scatter_along_axis_v1", 20251030},
    {"primitive.non_zero_v1", 20251031},
    {"primitive.conv_transpose2d_v1", 20251031},
    {"primitive.conv_transpose3d_v1", 20251031},
    {"primitive.reverse_v1", 20251101},
    {"broadcasting_greater_v1", 20251105},
    {"broadcasting_logical_or_v1", 20251105},
    {"primitive.scan_v1", 20251114},
    {"primitive.image_to_tensor_v1", 20251114},
    {"broadcasting_logical_and_v1", 20251202},
    {"broadcasting_batch_matmul_v1", 20251202},
    {"broadcasting_logical_xor_v1", 20251203},
    {"broadcasting_not_equal_v1", 20260112},
    {"primitive.interpolate_v1", 20260127},
    {"primitive.blockwise_shift_scale_v2", 20260202},
    {"primitive.reshape_v2", 20260204},
    {"tile_v2", 20260219},
    {"primitive.get_shape_v2", 20260317},
    {"reduce_mean_v1", 20260317},
});

uint64_t version_of(std::string_view op) {
  static const std::unordered_map<std::string_view, uint64_t> versions(kVersions.begin(),
                                                                       kVersions.end());
  const auto found = versions.find(op);
  return found == versions.end() ? kFirstVersion : found->second;
}

}  // namespace

uint64_t version_needed(const std::vector<Operation>& ops) {
  uint64_t version = kFirstVersion;
  for (const Operation& op : ops) {
    version = std::max(version, version_of(op.name));
    for (const Block& region : op.regions) version = std::max(version, version_needed(region.ops));
  }
  return version;
}

}  // namespace pippin::coreai
