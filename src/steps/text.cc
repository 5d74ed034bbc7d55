#include "steps/text.h"

#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::steps {
namespace {

void require_positions(Value x) { require(x.rank() == 3, "it takes [batch, positions, features]"); }

/// For each position that is marked with 1, how many are up to it, or from it on. Otherwise 0.
Value counts_of_marks(Value marks, bool from_it_on) {
  return marks * marks.builder().add(CumSum{.axis = 1, .reverse = from_it_on}, marks);
}

Value end_token(Value features, Value mask, bool is_first) {
  require_positions(features);
  if (!mask) return take(features, 1, is_first ? 0 : -1);
  const Value counts = counts_of_marks(cast(mask, DType::kInt32), /*from_it_on=*/!is_first);
  const Value is_end = cast(equal(counts, 1), features.dtype());
  return reduce_sum(features * unsqueeze(is_end, {2}), {1});
}

}  // namespace

Value first_token(Value features, Value mask) { return end_token(features, mask, true); }

Value last_token(Value features, Value mask) { return end_token(features, mask, false); }

Values ctc_greedy(Value scores, int64_t blank) {
  require_positions(scores);
  require(0 <= blank && blank < scores.dim(2).highest(), "class {} cannot be the blank", blank);
  const Dim& length = scores.dim(1);
  const Value best = cast(arg_max(scores, 2), DType::kInt32);
  const Value padded = pad_axis(best, 1, 1, 0, scores.builder().scalar(blank, DType::kInt32));
  const Value is_new = not_equal(best, slice(padded, 1, 0, length));
  const Value marks = cast(is_new & not_equal(best, blank), DType::kInt32);
  const Values order = top_k(counts_of_marks(marks, /*from_it_on=*/true), length, 1);
  const Value tokens = gather_elements(best, order[1], 1);
  return {select(greater(order[0], 0), tokens, -1), reduce_sum(marks, {1})};
}

}  // namespace pippin::steps
