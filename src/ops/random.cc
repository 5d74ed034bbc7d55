#include "ops/random.h"

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {

Type Random::infer(Value shape) const {
  require(is_float(dtype), "cannot draw {}", dtype);
  return {dtype, held_sizes(shape)};
}

Value draw_classes(Value logits, const Dim& count, int64_t seed) {
  Builder& b = logits.builder();
  const int64_t last = logits.rank() - 1;
  const Value cumulative = unsqueeze(b.add(CumSum{last}, softmax(logits, last)), {last});
  const Random uniform{.kind = Random::Kind::kUniform, .dtype = logits.dtype(), .seed = seed};
  const Value draws = b.add(uniform, sizes(b, chain(sublist(logits.shape(), 0, last), {count, 1})));
  const Value passed = reduce_sum(cast(less_equal(cumulative, draws), DType::kInt64), {-1});
  return minimum(passed, size_value(b, logits.dim(last) - 1));
}

}  // namespace pippin
