#include "runtime/own_ops.h"

#include "base/lists.h"
#include "ops/linear.h"

namespace pippin {
namespace {

/// What `rule` gives for a channels-first x, with its channels last again.
template <class Rule>
Type channels_last_type(Value x, const Rule& rule) {
  ValueData first{x.type().with_shape(pick(x.shape(), to_channels_first(x.rank())))};
  const Type result = rule(Value(&first));
  return result.with_shape(pick(result.shape(), to_channels_last(x.rank())));
}

}  // namespace

Ints to_channels_last(int64_t rank) { return chain({0}, iota(2, rank), {1}); }

Ints to_channels_first(int64_t rank) { return inverse_permutation(to_channels_last(rank)); }

Type PackedLayer::infer(Value x, Value /*packed*/) const {
  ValueData weight{Type(x.dtype(), to_dims(chain({filters, channels}, kernel)))};
  if (kernel.empty()) return Linear{}.infer(x, Value(&weight), {});
  return channels_last_type(x, [&](Value first) { return conv.infer(first, Value(&weight), {}); });
}

Type ChannelsLastPool::infer(Value x) const {
  return channels_last_type(x, [&](Value first) { return pool.infer(first); });
}

Type Interpolate::infer(Value x, Value first, Value /*first_weights*/, Value /*second*/,
                        Value /*second_weights*/) const {
  Dims shape = x.shape();
  shape.at(axis) = first.dim(0);
  return x.type().with_shape(shape);
}

}  // namespace pippin
