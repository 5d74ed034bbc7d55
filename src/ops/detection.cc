#include "ops/detection.h"

#include <cmath>

#include "ops/checks.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

/// The last axis holds the two sides.
Value area(Value sides) { return reduce(Reduce::Kind::kProd, sides, {-1}); }

}  // namespace

Type NonMaxSuppression::infer(Value boxes, Value scores, Value limit, Value overlap,
                              Value floor) const {
  require_float(boxes);
  require_rank(scores, 3, "scores");
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "boxes");
  require_integer(limit, "the limit");
  require_float(overlap);
  for (const Value real : {scores, overlap, floor}) require_same_dtype(boxes, real);
  for (const Value scalar : {limit, overlap, floor}) require_shape(scalar, {}, "a threshold");
  return {DType::kInt64, {Dim::fresh(), 3}};
}

Value NonMaxSuppression::decompose(Value boxes, Value scores, Value limit, Value overlap,
                                   Value floor) const {
  Builder& b = boxes.builder();
  const Value most = minimum(cast(limit, DType::kInt64), size_value(b, boxes.dim(1)));
  const Value chosen = best_boxes(boxes, scores, most, overlap, floor);
  const Value places = b.add(NonZero{}, greater_equal(chosen, 0));
  const Value box = b.add(GatherNd{.wraps = false}, chosen, places);
  return concat({slice(places, 1, 0, 2), unsqueeze(box, {1})}, 1);
}

Value best_boxes(Value boxes, Value scores, Value limit, Value overlap, Value floor) {
  Builder& b = boxes.builder();
  const Values corners = split_evenly(boxes, 2, 2);
  const Value low = minimum(corners[0], corners[1]);
  const Value high = maximum(corners[0], corners[1]);
  const Value all_low = unsqueeze(low, {1});
  const Value all_high = unsqueeze(high, {1});
  const Value numbers = arange(b, boxes.dim(1));
  const Value eligible = floor ? select(greater(scores, floor), scores, -INFINITY) : scores;

  const auto choose_one = [&](Value /*trip*/, const Values& state) {
    const Value left = state[0];
    const Value best = arg_max(left, 2, kKeepDims);
    const Value best_low = b.add(Gather{1, 1, false}, low, best);
    const Value best_high = b.add(Gather{1, 1, false}, high, best);
    const Value shared = area(relu(minimum(all_high, best_high) - maximum(all_low, best_low)));
    const Value united = area(all_high - all_low) + area(best_high - best_low) - shared;
    const Value too_close = greater(shared, 0) & greater(shared / united, overlap);
    const Value found = greater(reduce_max(left, {2}), -INFINITY);
    return LoopStep{{select(too_close | equal(numbers, best), -INFINITY, left)},
                    {select(found, squeeze(best, {2}), -1)}};
  };
  return move_axis(loop(b, limit, {}, {eligible}, choose_one).back(), 0, 2);
}

}  // namespace pippin
