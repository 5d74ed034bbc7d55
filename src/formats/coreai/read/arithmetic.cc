// Elementwise ops, reductions and sorts.
#include "base/lists.h"
#include "formats/coreai/read/operation.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::coreai {
namespace {

using U = Unary::Kind;
using B = Binary::Kind;
using R = Reduce::Kind;

constexpr auto kUnaries = std::to_array<std::pair<const char*, U>>({
    {"abs", U::kAbs},         {"acos", U::kAcos}, {"acosh", U::kAcosh}, {"asin", U::kAsin},
    {"asinh", U::kAsinh},     {"atan", U::kAtan}, {"atanh", U::kAtanh}, {"cos", U::kCos},
    {"cosh", U::kCosh},       {"erf", U::kErf},   {"exp", U::kExp},     {"log", U::kLog},
    {"not", U::kNot},         {"relu", U::kRelu}, {"round", U::kRound}, {"rsqrt", U::kRsqrt},
    {"sigmoid", U::kSigmoid}, {"silu", U::kSilu}, {"sin", U::kSin},     {"sinh", U::kSinh},
    {"sqrt", U::kSqrt},       {"tan", U::kTan},   {"tanh", U::kTanh},
});

constexpr auto kBinaries = std::to_array<std::pair<const char*, B>>({
    {"add", B::kAdd},
    {"sub", B::kSub},
    {"mul", B::kMul},
    {"divide", B::kDiv},
    {"floor_divide", B::kFloorDiv},
    {"modulo", B::kRem},
    {"pow", B::kPow},
    {"maximum", B::kMax},
    {"minimum", B::kMin},
    {"equal", B::kEqual},
    {"not_equal", B::kNotEqual},
    {"greater", B::kGreater},
    {"logical_and", B::kAnd},
    {"logical_or", B::kOr},
    {"logical_xor", B::kXor},
    {"bitwise_and", B::kBitAnd},
    {"bitwise_or", B::kBitOr},
    {"bitwise_xor", B::kBitXor},
});

constexpr auto kReductions = std::to_array<std::pair<const char*, R>>({
    {"reduce_sum", R::kSum},
    {"reduce_product", R::kProd},
    {"reduce_max", R::kMax},
    {"reduce_min", R::kMin},
    {"reduce_mean", R::kMean},
    {"all", R::kMin},
    {"any", R::kMax},
});

void require_one_shape(const OpView& op) {
  for (size_t i = 1; i < op.inputs().size(); ++i) {
    require(std::ranges::equal(op.input(0).shape(), op.input(i).shape(), may_equal),
            "does not broadcast, and got {} and {}", op.input(0).type(), op.input(i).type());
  }
}

Value combine(B kind, Value x, Value y) {
  if (x.dtype() != DType::kBool) return binary(kind, x, y);
  if (kind == B::kBitAnd || kind == B::kMul) return x & y;
  if (kind == B::kBitOr || kind == B::kAdd) return x | y;
  return binary(kind == B::kBitXor ? B::kXor : kind, x, y);
}

/// Core AI's cast to integers saturates.
Value convert(const OpView& op) {
  const Value x = op.input(0);
  const DType to = op.result_type().element.dtype;
  if (!is_integer(to) || x.dtype() == DType::kBool || holds_all_of(to, x.dtype()))
    return cast(x, to);
  if (is_float(x.dtype())) {
    if (bit_width(to) == 64) return cast(is_unsigned(to) ? relu(x) : x, to);
    return cast(clip(cast(x, DType::kInt64), lowest_value(to), highest_value(to)), to);
  }
  if (x.dtype() == DType::kUInt64 && to == DType::kInt64)
    return cast(minimum(x, op.builder().constant(Tensor::of<uint64_t>({}, {INT64_MAX}))), to);
  return cast(clip(x, lowest_value(to), highest_value(to)), to);
}

Value gelu(const OpView& op) {
  const Value x = op.input(0);
  const GeluMode mode = op.mode(AttributeCode::kGeluMode, GeluMode::kSigmoid);
  if (mode == GeluMode::kSigmoid) return x * sigmoid(x * 1.702);
  return unary(mode == GeluMode::kExact ? U::kGelu : U::kGeluTanh, x);
}

/// The primitive, whose region is one op.
Value reduce_by_region(const OpView& op) {
  const std::vector<StoredRegion>& regions = op.stored().regions;
  refuse_unless(regions.size() == 1 && regions[0].ops.size() == 2, "its region is not one op");
  const std::string_view step = regions[0].ops[0].name;
  constexpr auto kSteps = std::to_array<std::tuple<std::string_view, B, R>>({
      {"primitive.add_v1", B::kAdd, R::kSum},
      {"primitive.mul_v1", B::kMul, R::kProd},
      {"primitive.maximum_v1", B::kMax, R::kMax},
      {"primitive.minimum_v1", B::kMin, R::kMin},
  });
  const ValueIds& arguments = regions[0].arguments;
  for (const auto& [name, how, kind] : kSteps) {
    if (name != step || !std::ranges::is_permutation(regions[0].ops[0].operands, arguments) ||
        regions[0].ops[1].operands != regions[0].ops[0].results) {
      continue;
    }
    return binary(how, reduce(kind, op.input(0), op.ints(1, "axes"), kKeepDims), op.input(2));
  }
  refuse("a reduction by {} is not supported", step);
}

Value scan(const OpView& op) {
  refuse_unless(op.mode(AttributeCode::kScanMode, ScanMode::kMax) == ScanMode::kSum,
                "only running sums are supported");
  const CumSum sums{.axis = op.axis(1, op.input(0).rank()),
                    .reverse = op.number(2, "direction") != 0};
  return op.builder().add(sums, op.input(0));
}

Values sorted_with_positions(const OpView& op) {
  const Value x = op.input(0);
  const int64_t axis = op.axis(1, x.rank());
  return top_k(x, x.dim(axis), axis, op.number(2, "direction") != 0);
}

/// Positions are small, so nothing saturates.
Value as_result(const OpView& op, Value positions) {
  return cast(positions, op.result_type().element.dtype);
}

}  // namespace

void add_arithmetic_importers(Importers& table) {
  for (const auto& row : kUnaries)
    table[row.first] = giving([row](const OpView& op) { return unary(row.second, op.input(0)); });
  for (const auto& row : kBinaries) {
    const auto import = [row](const OpView& op) {
      return combine(row.second, op.input(0), op.input(1));
    };
    table[std::string("broadcasting_") + row.first] = giving(import);
    table[row.first] = giving([import](const OpView& op) {
      require_one_shape(op);
      return import(op);
    });
  }
  for (const auto& row : kReductions) {
    table[row.first] = giving([row](const OpView& op) {
      return reduce(row.second, op.input(0), op.ints(1, "axes"), kKeepDims);
    });
  }
  const auto where = [](const OpView& op) { return select(op.input(0), op.input(1), op.input(2)); };
  table["broadcasting_where"] = giving(where);
  table["where"] = giving([where](const OpView& op) {
    require_one_shape(op);
    return where(op);
  });
  table["cast"] = giving(convert);
  table["gelu"] = giving(gelu);
  table["reduce"] = giving(reduce_by_region);
  table["scan"] = giving(scan);
  table["softmax"] =
      giving([](const OpView& op) { return softmax(op.input(0), op.number(1, "axis")); });
  table["argmax"] = giving([](const OpView& op) {
    return as_result(op, arg_max(op.input(0), op.number(1, "axis"), kKeepDims));
  });
  table["sort"] = giving([](const OpView& op) { return sorted_with_positions(op)[0]; });
  table["argsort"] =
      giving([](const OpView& op) { return as_result(op, sorted_with_positions(op)[1]); });
  table["non_zero"] = giving(
      [](const OpView& op) { return as_result(op, op.builder().add(NonZero{}, op.input(0))); });
}

}  // namespace pippin::coreai
