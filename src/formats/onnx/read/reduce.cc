#include "ops/reduce.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

using R = Reduce::Kind;

template <R kKind>
Results reduce_op(OnnxNode& n) {
  const Value given = n.list(1, "axes");
  const bool none_means_none = n.flag("noop_with_empty_axes");
  Ints axes = given && given.size() != 0 ? given.ints("axes") : Ints();
  if (axes.empty() && !none_means_none) axes = iota(0, n[0].rank());
  return reduce(kKind, n[0], axes, n.flag("keepdims", true));
}

Results reduce_log_sum(OnnxNode& n) {
  const Value sum = reduce_op<R::kSum>(n).values[0];
  return cast(log(is_float(sum.dtype()) ? sum : cast(sum, DType::kFloat64)), sum.dtype());
}

template <ArgReduce::Kind kKind>
Results arg_reduce_op(OnnxNode& n) {
  const int64_t axis = n.axis(0);
  const bool keep_dims = n.flag("keepdims", true);
  if (!n.flag("select_last_index")) return arg_reduce(kKind, n[0], axis, keep_dims);
  return size_value(n.builder(), n[0].dim(axis) - 1) -
         arg_reduce(kKind, reverse(n[0], {axis}), axis, keep_dims);
}

Results cum_sum(OnnxNode& n) {
  const int64_t axis = resolve_axis(n.scalar(1).ints("the axis").front(), n[0].rank());
  return n.builder().add(CumSum{axis, n.flag("exclusive"), n.flag("reverse")}, n[0]);
}

Results cum_prod(OnnxNode& n) {
  const int64_t axis = resolve_axis(n.scalar(1).ints("the axis").front(), n[0].rank());
  return running_product(n[0], axis, n.flag("exclusive"), n.flag("reverse"));
}

Results log_cum_sum_exp(OnnxNode& n) { return running_log_sum_exp(n[0], n.axis(0)); }

Value negative_log_likelihood(OnnxNode& n, Value log_probabilities) {
  const Value labels = cast(n[1], DType::kInt64);
  const Value counted =
      n.has("ignore_index") ? not_equal(labels, n.integer("ignore_index")) : equal(labels, labels);
  const Value classes = select(counted, labels, 0);
  const Value picked = squeeze(gather_elements(log_probabilities, unsqueeze(classes, {1}), 1), {1});
  Value weights = cast(counted, picked.dtype());
  if (n[2]) weights = weights * gather(n[2], classes, 0);
  const Value losses = select(counted, -picked * weights, 0);
  const std::string reduction = n.text("reduction", "mean");
  if (reduction == "none") return losses;
  const Ints all = iota(0, losses.rank());
  const bool mean = choose<bool>("reduction", reduction, {{"sum", false}, {"mean", true}});
  return mean ? reduce_sum(losses, all) / reduce_sum(weights, all) : reduce_sum(losses, all);
}

Results likelihood_loss(OnnxNode& n) { return negative_log_likelihood(n, n[0]); }

Results cross_entropy_loss(OnnxNode& n) {
  const Value log_probabilities = log_softmax(n[0], 1);
  return {negative_log_likelihood(n, log_probabilities), log_probabilities};
}

}  // namespace

Importers reduce_importers() {
  return {
      {"ArgMax", 1, arg_reduce_op<ArgReduce::Kind::kMax>},
      {"ArgMin", 1, arg_reduce_op<ArgReduce::Kind::kMin>},
      {"CumProd", 26, cum_prod},
      {"CumSum", 11, cum_sum},
      {"LogCumSumExp", 29, log_cum_sum_exp},
      {"NegativeLogLikelihoodLoss", 12, likelihood_loss},
      {"ReduceL1", 1, reduce_op<R::kL1>},
      {"ReduceL2", 1, reduce_op<R::kL2>},
      {"ReduceLogSum", 1, reduce_log_sum},
      {"ReduceLogSumExp", 1, reduce_op<R::kLogSumExp>},
      {"ReduceMax", 1, reduce_op<R::kMax>},
      {"ReduceMean", 1, reduce_op<R::kMean>},
      {"ReduceMin", 1, reduce_op<R::kMin>},
      {"ReduceProd", 1, reduce_op<R::kProd>},
      {"ReduceSum", 1, reduce_op<R::kSum>},
      {"ReduceSumSquare", 1, reduce_op<R::kSumSquare>},
      {"SoftmaxCrossEntropyLoss", 12, cross_entropy_loss},
  };
}

}  // namespace pippin::onnx
