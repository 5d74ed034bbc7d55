// Softmax, and the norms, which are composites.
#include "ops/norm.h"

#include "base/lists.h"
#include "formats/coreai/write/graphs.h"
#include "formats/coreai/write/table.h"
#include "ops/transformer.h"

namespace pippin::coreai {
namespace {

Vals write(Emitter& e, const Softmax& op, const Node& n) {
  return {softmax(e, e[n.input(0)], op.axis)};
}

/// The declaration holds it as fp32, so the body must too.
Val plus_epsilon(Code& c, Val x, double epsilon) {
  return arithmetic(c, "add", x, c.scalar(static_cast<float>(epsilon), x->tensor.dtype()));
}

Ref epsilon_of(Emitter& e, double epsilon) { return e.program().real(static_cast<float>(epsilon)); }

/// Squares would overflow in fp16.
Val widened(Code& c, Val x) {
  return x->tensor.dtype() == DType::kFloat16 ? c.cast(x, DType::kFloat32) : x;
}

Val over_root_mean_square(Code& c, Val x, const Ints& axes, double epsilon) {
  const Val variance = plus_epsilon(c, mean(c, arithmetic(c, "mul", x, x), axes), epsilon);
  return arithmetic(c, "mul", x, c.primitive("rsqrt", {variance}, variance->tensor));
}

/// From the input, gamma and beta.
Val standardised(Code& c, const Vals& in, const Ints& axes, double epsilon) {
  const Val x = widened(c, in[0]);
  const Val centred = arithmetic(c, "sub", x, mean(c, x, axes));
  const Val y = c.cast(over_root_mean_square(c, centred, axes, epsilon), in[0]->tensor.dtype());
  return arithmetic(c, "add", arithmetic(c, "mul", y, in[1]), in[2]);
}

/// An optional parameter, in `shape`. Where it is left out, it is `neutral` throughout.
Val parameter(Emitter& e, Value given, const Ints& shape, double neutral, DType dtype) {
  if (!given)
    return e.constant(
        Tensor::of(shape, std::vector<double>(element_count(shape), neutral)).cast(dtype));
  if (given.constant() != nullptr) return e.constant(given.constant()->reshaped(shape));
  return e[given]->tensor.shape == shape ? e[given] : e.reshape(e[given], shape);
}

Vals with_gamma_and_beta(Emitter& e, const Node& n, const Ints& shape) {
  const DType dtype = n.input(0).dtype();
  return {e[n.input(0)], parameter(e, n.input(1), shape, 1, dtype),
          parameter(e, n.input(2), shape, 0, dtype)};
}

Legality check_fixed(const Dims& sizes) {
  return is_static(sizes) ? Legality() : Objection{"a composite's parameters have fixed sizes"};
}

Legality check(const LayerNorm& op, const Node& n) {
  if (Legality verdict = check_fixed(sublist(n.input(0).shape(), op.axis))) return verdict;
  constexpr int64_t kLargestNeutral = 1 << 16;
  if (n.input(1) || product(sublist(n.input(0).shape(), op.axis)).value() <= kLargestNeutral)
    return {};
  return Objection{"the composite needs a gamma as large as the data"};
}

Vals write(Emitter& e, const LayerNorm& op, const Node& n) {
  const Ints axes = iota(op.axis, n.input(0).rank());
  Refs listed;
  for (const int64_t axis : axes) listed.push_back(e.program().integer(64, true, axis));
  const Composite composite{
      "layer_norm",
      {"input", "gamma", "beta"},
      {{"axes", e.program().array(listed)}, {"eps", epsilon_of(e, op.epsilon)}},
      [&](Code& c, const Vals& in) { return standardised(c, in, axes, op.epsilon); }};
  const Ints shape = to_ints(sublist(n.input(0).shape(), op.axis));
  return {invoke(e, composite, with_gamma_and_beta(e, n, shape))};
}

Legality check(const InstanceNorm& /*op*/, const Node& n) {
  return check_fixed({n.input(0).dim(1)});
}

Vals write(Emitter& e, const InstanceNorm& op, const Node& n) {
  const Value x = n.input(0);
  const Composite composite{
      "instance_norm",
      {"input", "gamma", "beta"},
      {{"eps", epsilon_of(e, op.epsilon)}},
      [&](Code& c, const Vals& in) { return standardised(c, in, iota(2, x.rank()), op.epsilon); }};
  const Ints shape = chain({x.dim(1).value()}, Ints(x.rank() - 2, 1));
  return {invoke(e, composite, with_gamma_and_beta(e, n, shape))};
}

Legality check(const RmsNorm& /*op*/, const Node& n) { return check_fixed({n.input(0).dim(-1)}); }

Vals write(Emitter& e, const RmsNorm& op, const Node& n) {
  const Value x = n.input(0);
  const auto body = [&](Code& c, const Vals& in) {
    const Val y = over_root_mean_square(c, widened(c, in[0]), {x.rank() - 1}, op.epsilon);
    return arithmetic(c, "mul", c.cast(y, x.dtype()), in[1]);
  };
  const Composite composite{
      "rms_norm",
      {"input", "scale"},
      {{"axes", e.program().integer(64, true, -1)}, {"eps", epsilon_of(e, op.epsilon)}},
      body};
  return {
      invoke(e, composite, {e[x], parameter(e, n.input(1), {x.dim(-1).value()}, 1, x.dtype())})};
}

constexpr std::array kNormTable{
    lowering<Softmax, write>(kFloats),
    lowering<LayerNorm, write, check>(kFloats),
    lowering<InstanceNorm, write, check>(kFloats),
    lowering<RmsNorm, write, check>(kFloats),
};

}  // namespace

std::span<const Lowering> norm_lowerings() { return kNormTable; }

}  // namespace pippin::coreai
