// Layers that read, write or find elements by their positions.
#include "ops/index.h"

#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/read/layer.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/recurrent.h"

namespace pippin::coreml::nn {
namespace {

Value read_gather(const LayerView& l) {
  return gather(l.blobs[0], l.indices(1), l.integer(pb::gather::kAxis));
}
Value read_gather_nd(const LayerView& l) { return l.b.add(GatherNd{}, l.blobs[0], l.indices(1)); }

Value read_gather_along_axis(const LayerView& l) {
  return gather_elements(l.blobs[0], l.indices(1), l.integer(pb::gather_along_axis::kAxis));
}

Scattering scattering(const LayerView& l, int mode_field) {
  using enum Scatter;
  return {l.input(0), l.indices(1), l.input(2),
          l.choice(l.integer(mode_field), {kUpdate, kAdd, kSub, kMul, kDiv, kMax, kMin})};
}

Value read_scatter(const LayerView& l) {
  return scatter_slices(scattering(l, pb::scatter::kMode), l.integer(pb::scatter::kAxis));
}

Value read_scatter_nd(const LayerView& l) {
  Scattering s = scattering(l, pb::scatter_nd::kMode);
  if (GatherNd{}.infer(s.data, s.indices).rank() == 0) s.updates = reshape(s.updates, {});
  return scatter_nd(s);
}

Value read_scatter_along_axis(const LayerView& l) {
  return scatter_elements(scattering(l, pb::scatter_along_axis::kMode),
                          l.integer(pb::scatter_along_axis::kAxis));
}

Values read_top_k(const LayerView& l) {
  namespace f = pb::top_k;
  const Value k =
      l.has_input(1) ? reshape(l.indices(1), {}) : l.b.scalar(l.integer(f::kK), DType::kInt64);
  return l.b.add_node(
      TopK{resolve_axis(l.integer(f::kAxis), l.input().rank()), !l.boolean(f::kUseBottomK)},
      {l.input(), k});
}

Value read_arg_sort(const LayerView& l) {
  const int64_t axis = l.integer(pb::arg_sort::kAxis);
  return top_k(l.input(), l.input().dim(axis), axis, l.boolean(pb::arg_sort::kDescending))[1];
}

Value read_where_non_zero(const LayerView& l) { return l.b.add(NonZero{}, l.input()); }

Value read_one_hot(const LayerView& l) {
  namespace f = pb::one_hot;
  const Value depth = l.has_input(1) ? reshape(l.indices(1), {})
                                     : l.b.scalar(l.integer(f::kOneHotVectorSize), DType::kInt64);
  const Value on = l.b.scalar(l.float32(f::kOnValue), kBlobType);
  return select(one_hot(l.indices(0), depth, l.integer(f::kAxis)), on, l.float32(f::kOffValue));
}

Value read_reverse_seq(const LayerView& l) {
  return reverse_sequences(l.input(), l.indices(1), l.integer(pb::reverse_seq::kSequenceAxis),
                           l.integer(pb::reverse_seq::kBatchAxis));
}

Value read_matrix_band_part(const LayerView& l) {
  return band_part(l.ranked_input(2), l.integer(pb::matrix_band_part::kNumLower),
                   l.integer(pb::matrix_band_part::kNumUpper));
}

Value read_lower_triangular(const LayerView& l) {
  return select(
      less_equal(diagonal_numbers(l.ranked_input(2)), l.integer(pb::lower_triangular::kK)),
      l.input(), 0);
}

Value read_upper_triangular(const LayerView& l) {
  return select(
      greater_equal(diagonal_numbers(l.ranked_input(2)), l.integer(pb::upper_triangular::kK)),
      l.input(), 0);
}

}  // namespace

Importers index_importers() {
  return {
      {"argSort", 1, 1, read_arg_sort},
      {"gather", 2, 2, read_gather},
      {"gatherAlongAxis", 2, 2, read_gather_along_axis},
      {"gatherND", 2, 2, read_gather_nd},
      {"lowerTriangular", 1, 1, read_lower_triangular},
      {"matrixBandPart", 1, 1, read_matrix_band_part},
      {"oneHot", 1, 2, read_one_hot},
      {"reverseSeq", 2, 2, read_reverse_seq},
      {"scatter", 3, 3, read_scatter},
      {"scatterAlongAxis", 3, 3, read_scatter_along_axis},
      {"scatterND", 3, 3, read_scatter_nd},
      {"topK", 1, 2, read_top_k},
      {"upperTriangular", 1, 1, read_upper_triangular},
      {"whereNonZero", 1, 1, read_where_non_zero},
  };
}

}  // namespace pippin::coreml::nn
