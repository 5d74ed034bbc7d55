// The older layers for activations, elementwise arithmetic and reductions.
#include <cmath>
#include <limits>
#include <map>

#include "base/lists.h"
#include "formats/coreml/network/write/classic.h"
#include "ops/elementwise.h"
#include "ops/norm.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

Layer function(int field, const Writer& parameters = {}) {
  return {"activation", Writer().message(field, parameters)};
}

/// The activations number their parameters alike.
Writer with_alpha(double alpha) { return Writer().float32(pb::activation_linear::kAlpha, alpha); }
Writer with_alpha_and_beta(double alpha, double beta) {
  return with_alpha(alpha).float32(pb::activation_linear::kBeta, beta);
}

Layer unary_function(int type, double alpha = 1, double scale = 1) {
  namespace f = pb::unary_function;
  Writer parameters;
  parameters.integer(f::kType, type).float32(f::kAlpha, alpha).float32(f::kScale, scale);
  // Zero would stand for 1e-6.
  return {"unary", parameters.float32(f::kEpsilon, std::numeric_limits<float>::denorm_min())};
}

Layer layer_for(Unary::Kind kind) {
  using enum Unary::Kind;
  namespace f = pb::unary_function;
  switch (kind) {
    case kRelu: return function(pb::activation::kReLU);
    case kTanh: return function(pb::activation::kTanh);
    case kSigmoid: return function(pb::activation::kSigmoid);
    case kSoftplus: return function(pb::activation::kSoftplus);
    case kSoftsign: return function(pb::activation::kSoftsign);
    case kNeg: return linear_activation(-1, 0);
    case kNot: return linear_activation(-1, 1);
    case kAbs: return unary_function(f::kAbs);
    case kSqrt: return unary_function(f::kSqrt);
    case kExp: return unary_function(f::kExp);
    case kLog: return unary_function(f::kLog);
    // The functions of these two names add an epsilon.
    case kRsqrt: return unary_function(f::kPower, -0.5);
    case kReciprocal: return unary_function(f::kPower, -1);
    default: refuse("no layer computes {}", enum_name(kind));
  }
}

Legality write(Emitter& out, const Unary& op, const Node& node) {
  return out.emit(layer_for(op.kind), out.any(node.input(0)), node.output());
}

Layer layer_for(const Activation& op) {
  using enum Activation::Kind;
  switch (op.kind) {
    case kLeakyRelu: return function(pb::activation::kLeakyReLU, with_alpha(op.alpha));
    case kElu: return function(pb::activation::kELU, with_alpha(op.alpha));
    case kHardSigmoid:
      return function(pb::activation::kSigmoidHard, with_alpha_and_beta(op.alpha, op.beta));
    case kThresholdedRelu:  // The layer lets its threshold through.
      return function(pb::activation::kThresholdedReLU,
                      with_alpha(std::nextafter(static_cast<float>(op.alpha), INFINITY)));
    default:
      refuse_unless(op.beta == INFINITY, "no layer has an upper bound");
      return op.alpha == 0 ? function(pb::activation::kReLU) : threshold(op.alpha);
  }
}

Legality write(Emitter& out, const Activation& op, const Node& node) {
  return out.emit(layer_for(op), out.any(node.input(0)), node.output());
}

Legality write(Emitter& out, const PRelu& /*op*/, const Node& node) {
  const Value x = node.input(0);
  const Value slope = node.input(1);
  if (slope.constant() == nullptr || x.type() != node.output().type())
    return Objection{"the slopes must be constant"};
  if (slope.scalar())
    return out.emit(function(pb::activation::kLeakyReLU, with_alpha(*slope.scalar())), out.any(x),
                    node.output());
  const Frame frame = out.frame_of(x);
  const Dims placed = frame.embed(slope.shape());
  if (frame.rank < 3 || placed[frame.rank + kChannels] != slope.size())
    return Objection{"the layer takes one slope a channel"};
  const Writer slopes = Writer().message(pb::activation_prelu::kAlpha, weights(*slope.constant()));
  return out.emit(function(pb::activation::kPReLU, slopes), out.framed(x, frame), node.output());
}

/// x op number, or number op x if `is_swapped`.
std::optional<Layer> with_number(Binary::Kind kind, double number, bool is_swapped) {
  using enum Binary::Kind;
  const auto sum = [](double term) {
    return Layer{"add", Writer().float32(pb::add::kAlpha, term)};
  };
  const auto product = [](double factor) {
    return Layer{"multiply", Writer().float32(pb::multiply::kAlpha, factor)};
  };
  int exponent = 0;
  const bool has_exact_inverse =
      std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 100;
  if (kind == kAdd) return sum(number);
  if (kind == kMul) return product(number);
  if (kind == kMax) return threshold(number);
  if (kind == kSub) return is_swapped ? linear_activation(-1, number) : sum(-number);
  if (kind == kDiv && !is_swapped && has_exact_inverse) return product(1 / number);
  if (kind == kPow && !is_swapped) return unary_function(pb::unary_function::kPower, number);
  return std::nullopt;
}

/// Whether an operand has whole planes or one pixel, for each item of the batch. A constant may
/// serve for all items.
bool broadcasts_plainly(const Dims& operand, const Dims& full, bool is_constant) {
  const int64_t rank = std::ssize(full);
  if (rank < 3) return false;
  const Dims batch = sublist(operand, 0, rank - 3);
  const Dims plane = sublist(operand, rank - 2);
  return (batch == sublist(full, 0, rank - 3) || (is_constant && all_equal(batch, 1))) &&
         (all_equal(plane, 1) || plane == sublist(full, rank - 2));
}

Legality write_with_constant(Emitter& out, Binary::Kind kind, const Blob& x,
                             const Constant& operand, const Dims& placed, Value y) {
  const int64_t leading = std::ssize(placed) - 3;
  Ints shape = to_ints(sublist(placed, leading));
  if (shape[1] == 1 && shape[2] == 1) shape.resize(1);
  if (kind == Binary::Kind::kAdd) {
    return out.emit(
        {"bias",
         Writer().integers(pb::bias::kShape, shape).message(pb::bias::kBias, weights(operand))},
        x, y);
  }
  return out.emit({"scale", Writer()
                                .integers(pb::scale::kShapeScale, shape)
                                .message(pb::scale::kScale, weights(operand))},
                  x, y);
}

Legality write(Emitter& out, const Binary& op, const Node& node) {
  using enum Binary::Kind;
  const Value y = node.output();
  const auto is_whole = [&](Value input) {
    return input.constant() == nullptr && input.size() == y.size();
  };
  const bool is_swapped = !is_whole(node.input(0));
  const Value x = node.input(is_swapped ? 1 : 0);
  const Value other = node.input(is_swapped ? 0 : 1);
  const Objection unfit{fmt::format("no layer computes {} of {} and {}", enum_name(op.kind),
                                    node.input(0).type(), node.input(1).type())};
  const bool rounds = !is_float(y.dtype()) && (op.kind == kDiv || op.kind == kPow);
  if (!is_whole(x) || rounds || y.dtype() == DType::kBool) return unfit;
  if (const std::optional<double> number = other.scalar()) {
    const std::optional<Layer> layer = with_number(op.kind, *number, is_swapped);
    return layer ? out.emit(*layer, out.any(x), y) : unfit;
  }
  const bool broadcasts = op.kind == kAdd || op.kind == kMul;
  if (!broadcasts && op.kind != kMin && op.kind != kMax) return unfit;
  const auto fits = [&](const Frame& frame) {
    const Dims full = frame.embed(y.shape());
    const Dims placed = frame.embed(other.shape());
    return placed == full ||
           (broadcasts && broadcasts_plainly(placed, full, other.constant() != nullptr));
  };
  const Frame frame =
      fits(out.frame_of(x, y.shape())) ? out.frame_of(x, y.shape()) : out.usual_frame(y.shape(), x);
  if (!fits(frame)) return unfit;
  const Dims full = frame.embed(y.shape());
  const Dims placed = frame.embed(other.shape());
  if (broadcasts && other.constant() != nullptr && frame.rank >= 3 &&
      all_equal(sublist(placed, 0, frame.rank - 3), 1)) {
    return write_with_constant(out, op.kind, out.shaped(x, full), *other.constant(), placed, y);
  }
  static const std::map<Binary::Kind, std::string_view> types{
      {kAdd, "add"}, {kMul, "multiply"}, {kMin, "min"}, {kMax, "max"}};
  return out.emit({types.at(op.kind)}, {out.shaped(x, full), out.shaped(other, placed)}, y, full);
}

/// Whether the producers show that a float has no fraction.
bool has_no_fraction(Value x, int depth = 4) {
  if (!is_float(x.dtype())) return true;
  if (const Constant* constant = x.constant()) {
    const std::vector<double> numbers = constant->load().to_doubles();
    return std::all_of(numbers.begin(), numbers.end(),
                       [](double number) { return number == std::floor(number); });
  }
  if (const auto* op = x.produced_by<Unary>())
    return Unary::Kind::kCeil <= op->kind && op->kind <= Unary::Kind::kRound;
  const auto operand_has_none = [&](size_t index) {
    return depth > 0 && has_no_fraction(x.operand(index), depth - 1);
  };
  if (const auto* op = x.produced_by<Activation>()) {
    return op->kind == Activation::Kind::kClip && op->alpha == std::floor(op->alpha) &&
           op->beta == std::floor(op->beta) && operand_has_none(0);
  }
  if (const auto* op = x.produced_by<Binary>()) {
    const bool keeps_whole = op->kind <= Binary::Kind::kMul || op->kind == Binary::Kind::kMin ||
                             op->kind == Binary::Kind::kMax;
    return keeps_whole && operand_has_none(0) && operand_has_none(1);
  }
  if (x.produced_by<Select>() != nullptr) return operand_has_none(1) && operand_has_none(2);
  return x.produced_by<Cast>() != nullptr && operand_has_none(0);
}

Value truncate_then_cast(const Node& node) {
  const Value x = node.input(0);
  return cast(select(less(x, 0), ceil(x), floor(x)), node.output().dtype());
}

Value compare_with_zero(const Node& node) { return not_equal(node.input(0), 0); }

/// Blobs have no types, so a cast is only what it does to the numbers.
Legality write(Emitter& out, const Cast& op, const Node& node) {
  const Value x = node.input(0);
  if (op.to == DType::kBool && x.dtype() != DType::kBool)
    return Objection{"no layer casts to bool", remedy(compare_with_zero)};
  if (is_integer(op.to) && !has_no_fraction(x))
    return Objection{"no layer casts to an integer", remedy(truncate_then_cast)};
  out.bind(node.output(), out.any(x));
  return {};
}

Legality write(Emitter& out, const Softmax& op, const Node& node) {
  const Frame frame = out.frame_of(node.input(0));
  if (frame.from_end(op.axis) != kChannels) return Objection{"the layer works along the channels"};
  return out.emit({"softmax"}, out.framed(node.input(0), frame), node.output());
}

Legality write(Emitter& out, const Reduce& op, const Node& node) {
  namespace f = pb::reduce;
  static const std::vector<std::pair<Ints, int>> spans{{{kChannels, kHeight, kWidth}, f::kChw},
                                                       {{kHeight, kWidth}, f::kHw},
                                                       {{kChannels}, f::kC},
                                                       {{kHeight}, f::kH},
                                                       {{kWidth}, f::kW}};
  const Value x = node.input(0);
  const Frame frame = out.frame_of(x);
  Ints positions;
  Dims kept = x.shape();
  for (const int64_t axis : op.axes) {
    positions.push_back(frame.from_end(axis));
    kept[axis] = 1;
  }
  const auto span = std::find_if(spans.begin(), spans.end(),
                                 [&](const auto& known) { return known.first == positions; });
  if (span == spans.end() || frame.rank < 3)
    return Objection{fmt::format("no layer reduces the axes {} of {}", op.axes, x.type())};
  Layer layer = reduction(op, x.dtype(), span->second);
  if (span->second == f::kHw && frame.rank >= 4 &&
      (op.kind == Reduce::Kind::kMean || op.kind == Reduce::Kind::kMax)) {
    layer = {"pooling"};
    layer.parameters.integer(pb::pooling::kType, op.kind == Reduce::Kind::kMax
                                                     ? pb::pooling::kMax
                                                     : pb::pooling::kAverage);
    layer.parameters.message(pb::pooling::kValid, {}).boolean(pb::pooling::kGlobalPooling, true);
  }
  return out.emit(layer, {out.framed(x, frame)}, node.output(), frame.embed(kept));
}

}  // namespace

Layer linear_activation(double alpha, double beta) {
  return function(pb::activation::kLinear, with_alpha_and_beta(alpha, beta));
}

Layer threshold(double lowest, double scale) {
  return unary_function(pb::unary_function::kThreshold, lowest, scale);
}

Layer reduction(const Reduce& op, DType dtype, int axes) {
  namespace f = pb::reduce;
  using enum Reduce::Kind;
  static const std::vector<std::pair<Reduce::Kind, int>> modes{
      {kSum, f::kSum},  {kProd, f::kProd}, {kMin, f::kMin}, {kMax, f::kMax},
      {kMean, f::kAvg}, {kL1, f::kL1},     {kL2, f::kL2},   {kSumSquare, f::kSumsquare}};
  const bool rounds = !is_float(dtype) && (op.kind == kMean || op.kind == kL2);
  for (const auto& [kind, mode] : modes) {
    if (kind == op.kind && !rounds)
      return {"reduce", Writer().integer(f::kMode, mode).integer(f::kAxis, axes)};
  }
  refuse("no layer computes the {} of {}", enum_name(op.kind), dtype);
}

Lowerings classic_arithmetic() {
  return {
      lowering<Unary, write>(),  lowering<Activation, write>(), lowering<PRelu, write>(),
      lowering<Binary, write>(), lowering<Cast, write>(),       lowering<Softmax, write>(),
      lowering<Reduce, write>(),
  };
}

}  // namespace pippin::coreml::nn
