#include "ops/classical.h"

#include <cmath>

#include "ops/checks.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

/// As in libsvm.
constexpr double kLeastProbability = 1e-7;

int64_t pair_count(int64_t classes) { return classes * (classes - 1) / 2; }

/// The first and the second class of each pair.
std::pair<Ints, Ints> class_pairs(int64_t classes) {
  std::pair<Ints, Ints> pairs;
  for (int64_t first = 0; first < classes; ++first) {
    pairs.first = chain(pairs.first, Ints(classes - first - 1, first));
    pairs.second = chain(pairs.second, iota(first + 1, classes));
  }
  return pairs;
}

Value kernel_values(const Svm& op, Value x, Value vectors) {
  if (op.kernel == Svm::Kernel::kRbf)
    return exp(reduce_sum(square(unsqueeze(x, {1}) - vectors), {2}) * -op.gamma);
  const Value products = linear(x, vectors);
  if (op.kernel == Svm::Kernel::kLinear) return products;
  const Value line = products * op.gamma + op.constant;
  return op.kernel == Svm::Kernel::kSigmoid ? tanh(line) : power(line, op.degree);
}

/// [pairs, V]. Against class j, a vector of class i has its coefficient in row j, or j - 1 if j >
/// i.
Value pair_weights(const Svm& op, Value coefficients) {
  if (op.counts.empty()) return coefficients;
  Builder& b = coefficients.builder();
  Ints owners;
  for (int64_t i = 0; i < std::ssize(op.counts); ++i) owners = chain(owners, Ints(op.counts[i], i));
  const auto [first, second] = class_pairs(std::ssize(op.counts));
  const auto part = [&](const Ints& own, Value row) {
    return select(equal(unsqueeze(b.ints(own), {1}), b.ints(owners)),
                  gather_in_range(coefficients, row, 0), 0);
  };
  return part(first, b.ints(second) - 1) + part(second, b.ints(first));
}

Value winner(int64_t classes, Value decisions) {
  Builder& b = decisions.builder();
  const auto [first, second] = class_pairs(classes);
  const Value chosen = select(greater(decisions, 0), b.ints(first), b.ints(second));
  const Value votes = cast(
      one_hot(chosen, b.scalar(static_cast<double>(classes), DType::kInt64), 2), DType::kFloat32);
  return arg_max(reduce_sum(votes, {1}), 1);
}

/// Bools with a further axis, true where x is that key. NaN is the same as NaN.
Value matches(Value x, Value keys) {
  const Value column = unsqueeze(x, {-1});
  if (!is_float(x.dtype())) return equal(column, keys);
  return equal(column, keys) |
         (unary(Unary::Kind::kIsNan, column) & unary(Unary::Kind::kIsNan, keys));
}

Value if_all_known(Value found, Value result) {
  const Value all = reduce_min(found, iota(0, found.rank()));
  return result.builder().add(Assume{"a value is not among the model's categories"}, all, result);
}

void require_table(Value x, Value keys) {
  require_rank(keys, 1, "keys");
  require_same_dtype(x, keys);
  require(keys.dim(0) != 0, "has no keys");
}

}  // namespace

Type LinearModel::infer(Value x, Value weight, Value bias) const {
  require_rank(x, 2, "its input");
  return Linear{}.infer(x, weight, bias);
}

Value LinearModel::decompose(Value x, Value weight, Value bias) const {
  return linear(x, weight, bias);
}

Type Svm::infer(const Node& node) const {
  const Value x = node.input(kX);
  require_float(x);
  require_rank(x, 2, "its input");
  const int64_t classes = counts.empty() ? 2 : std::ssize(counts);
  Dim total = counts.empty() ? node.input(kVectors).dim(0) : 0;
  for (const int64_t count : counts) total = total + count;
  require(classes >= 2 && (counts.empty() || sorted(counts).front() >= 0),
          "cannot have {} vectors a class", counts);
  require(node.inputs.size() == (gives == Gives::kProbabilities ? kIntercepts : kOffsets) + 1U,
          "has {} inputs", node.inputs.size());
  for (const Value input : node.inputs) require_same_dtype(x, input);
  require_shape(node.input(kVectors), {total, x.dim(1)}, "support vectors");
  require_shape(node.input(kCoefficients), {classes - 1, total}, "coefficients");
  for (const Value list : sublist(node.inputs, kOffsets))
    require_shape(list, {pair_count(classes)}, "a number for each pair of classes,");
  if (gives == Gives::kWinner) return {DType::kInt64, {x.dim(0)}};
  return {x.dtype(), {x.dim(0), gives == Gives::kDecisions ? pair_count(classes) : classes}};
}

Value Svm::decompose(const Node& node) const {
  const Value similarities = kernel_values(*this, node.input(kX), node.input(kVectors));
  const Value decisions =
      linear(similarities, pair_weights(*this, node.input(kCoefficients)), node.input(kOffsets));
  if (gives == Gives::kDecisions) return decisions;
  if (gives == Gives::kWinner) return winner(std::ssize(counts), decisions);
  const Value pairs = sigmoid(-(decisions * node.input(kSlopes) + node.input(kIntercepts)));
  return node.builder().add(CouplePairs{std::ssize(counts)},
                            clip(pairs, kLeastProbability, 1 - kLeastProbability));
}

Type CouplePairs::infer(Value pairs) const {
  require_float(pairs);
  require_shape(pairs, {pairs.dim(0), pair_count(classes)}, "probabilities");
  return {pairs.dtype(), {pairs.dim(0), classes}};
}

// The kernel's sweeps, for all rows at once. A row that is level no longer moves.
Value CouplePairs::decompose(Value pairs) const {
  constexpr int64_t kMostSweeps = 100;
  constexpr double kTolerance = 0.005;
  Builder& b = pairs.builder();
  // wins[row, i, j] is the probability of i against j, and 0 where they are the same.
  const int64_t count = pair_count(classes);
  Ints indices(classes * classes, 2 * count);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      indices[i * classes + j] = pair;
      indices[j * classes + i] = count + pair;
    }
  }
  const Value both_ways = pad_axis(concat({pairs, 1 - pairs}, 1), 1, 0, 1);
  const Value wins = split_axis(gather(both_ways, indices, 1), 1, {classes, classes});
  const Value losses = swap_axes(wins, 1, 2);
  const Value diagonal = reduce_sum(square(losses), {2});
  const Value units =
      cast(equal(unsqueeze(arange(b, classes), {1}), arange(b, classes)), pairs.dtype());
  const Value q = units * unsqueeze(diagonal, {2}) - wins * losses;

  const auto shortfalls = [&](Value p) {
    const Value slopes = reduce_sum(q * unsqueeze(p, {1}), {2});
    return reduce_sum(p * slopes, {1}, kKeepDims) - slopes;
  };
  const auto moves = [&](Value p) {
    const Value worst = reduce_max(abs(shortfalls(p)), {1}, kKeepDims);
    return cast(greater_equal(worst, kTolerance / static_cast<double>(classes)), p.dtype());
  };
  const auto goes_on = [&](const Values& now) {
    return less(now[1], std::max(kMostSweeps, classes)) &
           greater(reduce_max(moves(now[0]), {0, 1}), 0);
  };
  const auto sweep = [&](const Values& now) {
    Value p = now[0];
    const Value moving = moves(p);
    for (const int64_t i : iota(0, classes)) {
      const Value step = moving * slice(shortfalls(p) / diagonal, 1, i, i + 1);
      p = (p + step * take(units, 0, i)) / (1 + step);
    }
    return Values{p, now[1] + 1};
  };
  const Value even =
      full(b, {pairs.dim(0), classes}, 1 / static_cast<double>(classes), pairs.dtype());
  return while_loop({even, size_value(b, 0)}, goes_on, sweep).front();
}

Type Lookup::infer(Value x, Value keys, Value values, Value fallback) const {
  require_table(x, keys);
  require_shape(values, keys.shape(), "values");
  require_shape(fallback, {}, "a default");
  require_same_dtype(values, fallback);
  return x.type().with_dtype(values.dtype());
}

Value Lookup::decompose(Value x, Value keys, Value values, Value fallback) const {
  const Value hits = matches(x, keys);
  const Value found = reduce_max(hits, {-1});
  const Value chosen = gather_in_range(values, arg_max(cast(hits, DType::kFloat32), -1), 0);
  return fallback ? select(found, chosen, fallback) : if_all_known(found, chosen);
}

Type OneHotEncode::infer(Value x, Value categories) const {
  require_table(x, categories);
  return {DType::kFloat32, chain(x.shape(), categories.shape())};
}

Value OneHotEncode::decompose(Value x, Value categories) const {
  const Value hits = matches(x, categories);
  return allows_unknown ? cast(hits, DType::kFloat32)
                        : if_all_known(reduce_max(hits, {-1}), cast(hits, DType::kFloat32));
}

Type Impute::infer(Value x, Value values) const {
  require_number(x);
  require_same_dtype(x, values);
  require_rank(values, 1, "values");
  require(values.dim(0) == 1 || may_equal(values.dim(0), x.dim(-1)), "{} values do not suit {}",
          values.dim(0), x.type());
  return x.type();
}

Value Impute::decompose(Value x, Value values) const {
  return select(std::isnan(missing) ? not_equal(x, x) : equal(x, missing), values, x);
}

Type Normalise::infer(Value x) const {
  require_float(x);
  require(x.rank() > 0, "expects rows, got {}", x.type());
  return x.type();
}

Value Normalise::decompose(Value x) const {
  const auto kind = norm == Norm::kLargest ? Reduce::Kind::kMax
                    : norm == Norm::kL1    ? Reduce::Kind::kL1
                                           : Reduce::Kind::kL2;
  const Value size = reduce(kind, x, {-1}, kKeepDims);
  return x / select(equal(size, 0), 1, size);
}

Type MapColumn::infer(Value map) const {
  require(map.type().kind() == Type::Kind::kMap, "expects a map, got {}", map.type());
  return {is_values ? map.type().element().dtype() : map.dtype(), {Dim::fresh()}};
}

Type Vectorise::infer(Value map, Value vocabulary) const {
  const DType dtype = MapColumn{.is_values = true}.infer(map).dtype();
  require_table(map, vocabulary);
  refuse_unless(is_number(dtype), "a map's values must be numbers");
  return {dtype, {1, vocabulary.dim(0)}};
}

Value Vectorise::decompose(Value map, Value vocabulary) const {
  Builder& b = map.builder();
  const Value values = unsqueeze(b.add(MapColumn{.is_values = true}, map), {1});
  return reduce_sum(select(matches(b.add(MapColumn{}, map), vocabulary), values, 0), {0},
                    kKeepDims);
}

Type ZipMap::infer(Value scores, Value labels) const {
  require_float(scores);
  require_shape(labels, {scores.dim(-1)}, "labels");
  return Type::sequence(Type::map(labels.dtype(), Type(scores.dtype(), {})));
}

bool is_classical(const Graph& graph) {
  const std::vector<const OpInfo*> kinds{
      &kOpInfo<TreeEnsemble>, &kOpInfo<LinearModel>, &kOpInfo<Svm>,      &kOpInfo<Lookup>,
      &kOpInfo<OneHotEncode>, &kOpInfo<Impute>,      &kOpInfo<Vectorise>};
  return std::ranges::any_of(graph.nodes,
                             [&](const auto& node) { return contains(kinds, &node->op.info()); });
}

}  // namespace pippin
