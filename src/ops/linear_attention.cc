#include "ops/linear_attention.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {

Types LinearAttention::infer(Value queries, Value keys, Value values, Value state, Value kept,
                             Value rates) const {
  require_rank(queries, 5, "queries");
  require_rank(values, 4, "values");
  require_float(queries);
  require_float(state);
  for (const Value other : {keys, values, kept, rates}) require_same_dtype(queries, other);
  const Dims rows = sublist(queries.shape(), 0, 3);
  require_shape(keys, chain(rows, {queries.dim(4)}), "keys");
  require_shape(values, chain(rows, {values.dim(3)}), "values");
  const Dims held{rows[0], rows[2], queries.dim(4), values.dim(3)};
  require_shape(state, held, "a past state");

  Types types{Type(queries.dtype(), {rows[0], rows[1], rows[2] * queries.dim(3) * values.dim(3)}),
              Type(state.dtype(), held)};
  if (gives_states) types.emplace_back(state.dtype(), chain(sublist(rows, 0, 2), sublist(held, 1)));
  return types;
}

Values LinearAttention::decompose(Value queries, Value keys, Value values, Value state, Value kept,
                                  Value rates) const {
  Builder& b = queries.builder();
  const auto take_token = [&](Value token, const Values& before) {
    const auto now = [&](Value x) { return gather_in_range(x, token, 1); };
    const Value key = unsqueeze(now(keys), {2});
    const Value faded = kept ? before[0] * now(kept) : before[0];
    Value update = unsqueeze(now(values), {2});
    if (rates) update = now(rates) * (update - matmul(key, faded));
    const Value next = faded + swap_axes(key, 2, 3) * update;
    LoopStep step{{next}, {flatten_2d(matmul(now(queries), next), 1)}};
    if (gives_states) step.outputs.push_back(next);
    return step;
  };
  const Value first = cast(state, queries.dtype());
  const Values last = loop(b, size_value(b, queries.dim(1)), {}, {first}, take_token);
  Values results{swap_axes(last[1], 0, 1), cast(last[0], state.dtype())};
  if (gives_states) results.push_back(cast(swap_axes(last[2], 0, 1), state.dtype()));
  return results;
}

}  // namespace pippin
