// Elementwise operators and reductions.
#include "ops/elementwise.h"

#include "formats/caffe2/read/operator.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::caffe2 {
namespace {

Importer function(Unary::Kind kind) {
  return [kind](Operator& op) {
    op.ignore({"order"});
    return Values{unary(kind, op[0])};
  };
}

Importer with_alpha(Activation::Kind kind, double fallback) {
  return [=](Operator& op) { return Values{activation(kind, op[0], op.real("alpha", fallback))}; };
}

/// With `broadcast`, the second input lines up with the first from `axis` on, or else at the end.
Value second_operand(Operator& op) {
  const Value x = op[0];
  const Value y = op[1];
  int64_t axis = op.integer("axis", -1);
  if (op.has("axis_str")) {
    axis = static_cast<int64_t>(op.text("order", "NCHW").find(op.text("axis_str", "")));
    require(axis >= 0, "the order has no such axis");
  }
  op.ignore({"order"});
  if (!op.flag("broadcast")) return y;
  if (y.size() == 1) return reshape(y, {});
  if (axis == -1) return y;
  require(0 <= axis && axis + y.rank() <= x.rank(), "{} does not fit in {} from axis {}", y.type(),
          x.type(), axis);
  return unsqueeze(y, iota(y.rank(), x.rank() - axis));
}

Importer arithmetic(Binary::Kind kind) {
  return [kind](Operator& op) { return Values{binary(kind, op[0], second_operand(op))}; };
}

Value combined(Binary::Kind kind, const Operator& op) {
  Value result = op[0];
  for (const Value next : sublist(op.inputs(), 1)) result = binary(kind, result, next);
  return result;
}

Importer of_all(Binary::Kind kind) {
  return [kind](Operator& op) { return Values{combined(kind, op)}; };
}

Value mean(Operator& op) { return combined(Binary::Kind::kAdd, op) / std::ssize(op.inputs()); }

Value pow(Operator& op) {
  return op.has("exponent") ? power(op[0], op.real("exponent")) : power(op[0], second_operand(op));
}

Value modulo(Operator& op) {
  const auto kind = op.flag("sign_follow_divisor") ? Binary::Kind::kMod : Binary::Kind::kRem;
  return binary(kind, op[0], op.integer("divisor"));
}

Value scale(Operator& op) { return op[0] * op.real("scale", 1); }

Value is_nan(Operator& op) { return cast(unary(Unary::Kind::kIsNan, op[0]), DType::kUInt8); }

Value sqr(Operator& op) { return square(op[0]); }

Value bounded(Operator& op) {
  const double lowest = op.real("min", lowest_value(DType::kFloat32));
  return clip(op[0], lowest, op.real("max", highest_value(DType::kFloat32)));
}

Value hard_sigmoid(Operator& op) {
  return activation(Activation::Kind::kHardSigmoid, op[0], op.real("alpha", 0.2),
                    op.real("beta", 0.5));
}

Value selu(Operator& op) {
  return activation(Activation::Kind::kElu, op[0], op.real("alpha", 1.6732632423543772)) *
         op.real("scale", 1.0507009873554805);
}

Value gelu(Operator& op) {
  return unary(op.flag("fast_gelu") ? Unary::Kind::kGeluTanh : Unary::Kind::kGelu, op[0]);
}

Value prelu(Operator& op) {
  return op.builder().add(PRelu{}, op[0],
                          along(op[1], op.is_channels_last() ? -1 : 1, op[0].rank()));
}

Value where(Operator& op) {
  return select(op.flag("broadcast_on_rows") ? along(op[0], 0, op[1].rank()) : op[0], op[1], op[2]);
}

Value to_type(Operator& op) {
  op.ignore({"from_type"});
  return cast(op[0], op.dtype("to", DType::kFloat32));
}

Value float_to_half(Operator& op) { return cast(op[0], DType::kFloat16); }

Value half_to_float(Operator& op) { return cast(op[0], DType::kFloat32); }

Value same(Operator& op) { return op[0]; }

Value dropout(Operator& op) {
  refuse_unless(op.real("ratio", 0.5) == 0 || op.flag("is_test"),
                "it is set for training; set is_test");
  op.ignore({"is_test"});
  return op[0];
}

Importer reduction(Reduce::Kind kind) {
  return [kind](Operator& op) {
    const Ints axes = op.ints("axes");
    const Value y =
        reduce(kind, op[0], axes.empty() ? iota(0, op[0].rank()) : axes, op.flag("keepdims", true));
    return Values{y};
  };
}

Importer end_reduction(Reduce::Kind kind, bool front) {
  return [=](Operator& op) {
    refuse_unless(!op.optional(1), "lengths are not supported");
    const int64_t count = op.integer("num_reduce_dim", 1);
    require(0 <= count && count <= op[0].rank(), "cannot reduce {} axes of {}", count,
            op[0].type());
    return Values{reduce(kind, op[0], front ? iota(0, count) : iota(-count, 0))};
  };
}

Importer position_of(ArgReduce::Kind kind) {
  return [kind](Operator& op) {
    return Values{arg_reduce(kind, op[0], op.axis(-1), op.flag("keepdims", true))};
  };
}

}  // namespace

Importers elementwise_importers() {
  using U = Unary::Kind;
  using B = Binary::Kind;
  using R = Reduce::Kind;
  return {
      {"Abs", function(U::kAbs)},
      {"Acos", function(U::kAcos)},
      {"Asin", function(U::kAsin)},
      {"Atan", function(U::kAtan)},
      {"Ceil", function(U::kCeil)},
      {"Cos", function(U::kCos)},
      {"Cosh", function(U::kCosh)},
      {"Erf", function(U::kErf)},
      {"Exp", function(U::kExp)},
      {"Floor", function(U::kFloor)},
      {"IsNaN", single(is_nan)},
      {"Log", function(U::kLog)},
      {"Negative", function(U::kNeg)},
      {"Not", function(U::kNot)},
      {"Reciprocal", function(U::kReciprocal)},
      {"Relu", function(U::kRelu)},
      {"Rsqrt", function(U::kRsqrt)},
      {"Sigmoid", function(U::kSigmoid)},
      {"Sign", function(U::kSign)},
      {"Sin", function(U::kSin)},
      {"Sinh", function(U::kSinh)},
      {"Softplus", function(U::kSoftplus)},
      {"Softsign", function(U::kSoftsign)},
      {"Sqrt", function(U::kSqrt)},
      {"Swish", function(U::kSilu)},
      {"Tan", function(U::kTan)},
      {"Tanh", function(U::kTanh)},

      {"Clip", single(bounded)},
      {"Elu", with_alpha(Activation::Kind::kElu, 1)},
      {"Gelu", single(gelu)},
      {"HardSigmoid", single(hard_sigmoid)},
      {"LeakyRelu", with_alpha(Activation::Kind::kLeakyRelu, 0.01)},
      {"PRelu", single(prelu)},
      {"Scale", single(scale)},
      {"Selu", single(selu)},
      {"Sqr", single(sqr)},
      {"ThresholdedRelu", with_alpha(Activation::Kind::kThresholdedRelu, 1)},

      {"Add", arithmetic(B::kAdd)},
      {"And", arithmetic(B::kAnd)},
      {"BitwiseAnd", arithmetic(B::kBitAnd)},
      {"BitwiseOr", arithmetic(B::kBitOr)},
      {"BitwiseXor", arithmetic(B::kBitXor)},
      {"Div", arithmetic(B::kDiv)},
      {"EQ", arithmetic(B::kEqual)},
      {"GE", arithmetic(B::kGreaterEqual)},
      {"GT", arithmetic(B::kGreater)},
      {"LE", arithmetic(B::kLessEqual)},
      {"LT", arithmetic(B::kLess)},
      {"Max", of_all(B::kMax)},
      {"Mean", single(mean)},
      {"Min", of_all(B::kMin)},
      {"Mod", single(modulo)},
      {"Mul", arithmetic(B::kMul)},
      {"NE", arithmetic(B::kNotEqual)},
      {"Or", arithmetic(B::kOr)},
      {"Pow", single(pow)},
      {"Sub", arithmetic(B::kSub)},
      {"Sum", of_all(B::kAdd)},
      {"Where", single(where)},
      {"Xor", arithmetic(B::kXor)},

      {"Alias", single(same)},
      {"Cast", single(to_type)},
      {"Copy", single(same)},
      {"Dropout", single(dropout)},
      {"EnsureCPUOutput", single(same)},
      {"FloatToHalf", single(float_to_half)},
      {"HalfToFloat", single(half_to_float)},
      {"StopGradient", single(same)},

      {"ArgMax", position_of(ArgReduce::Kind::kMax)},
      {"ArgMin", position_of(ArgReduce::Kind::kMin)},
      {"ReduceBackMax", end_reduction(R::kMax, false)},
      {"ReduceBackMean", end_reduction(R::kMean, false)},
      {"ReduceBackSum", end_reduction(R::kSum, false)},
      {"ReduceFrontMax", end_reduction(R::kMax, true)},
      {"ReduceFrontMean", end_reduction(R::kMean, true)},
      {"ReduceFrontSum", end_reduction(R::kSum, true)},
      {"ReduceL1", reduction(R::kL1)},
      {"ReduceL2", reduction(R::kL2)},
      {"ReduceMax", reduction(R::kMax)},
      {"ReduceMean", reduction(R::kMean)},
      {"ReduceMin", reduction(R::kMin)},
      {"ReduceSum", reduction(R::kSum)},
  };
}

}  // namespace pippin::caffe2
