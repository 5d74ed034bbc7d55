#include "ops/control.h"

#include <unordered_map>
#include <utility>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

constexpr int64_t kMostUnrolledTrips = 64;
/// Core ML has no sequences, so a loop that carries one converts only if it is unrolled.
constexpr int64_t kMostUnrolledSequenceTrips = 4096;

/// Of nested loops together.
constexpr int64_t kMostUnrolledBodies = 256;
constexpr int64_t kMostUnrolledSequenceBodies = 1 << 16;

/// How many times the loops that are being unrolled repeat what is built now.
thread_local int64_t repeats = 1;

struct Repeating {
  explicit Repeating(int64_t trips) : outer(std::exchange(repeats, repeats * trips)) {}
  Repeating(const Repeating&) = delete;
  Repeating& operator=(const Repeating&) = delete;
  ~Repeating() { repeats = outer; }

  int64_t outer;
};

using Body = std::function<LoopStep(Value, const Values&)>;

void require_condition(Value condition) {
  require(condition.type() == Type(DType::kBool, {}), "expects a bool scalar, got {}",
          condition.type());
}

Types types_of(const Values& values) {
  Types types;
  for (const Value value : values) types.push_back(value.type());
  return types;
}

Types either_of(const Values& a, const Values& b) {
  require(a.size() == b.size(), "one path gives {} values and the other {}", a.size(), b.size());
  Types types;
  for (size_t i = 0; i < a.size(); ++i) types.push_back(either(a[i].type(), b[i].type()));
  return types;
}

/// The type of a variable that starts as `initial` and, taken as `assumed`, becomes `next`.
Type loosened(const Type& initial, const Type& assumed, const Type& next) {
  const Type joined = either(assumed, next);
  if (joined.kind() == Type::Kind::kSequence || joined.kind() == Type::Kind::kOptional) {
    const Type element = loosened(initial.element(), assumed.element(), next.element());
    return joined.kind() == Type::Kind::kSequence ? Type::sequence(element)
                                                  : Type::optional(element);
  }
  if (!joined.is_ranked()) return joined;
  Dims shape = joined.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool already_free = assumed.shape()[i] != initial.shape()[i];
    if (already_free) shape[i] = assumed.shape()[i];
  }
  return joined.with_shape(shape);
}

/// Builds the body, with ever wider types for the variables, until it keeps to them.
Graph settled_region(Builder& b, const Values& initial,
                     const std::function<Values(const Values&)>& body) {
  Types assumed = types_of(initial);
  while (true) {
    Graph region = b.region(assumed, body);
    require(region.results.size() == initial.size(), "a loop with {} variables gives {}",
            initial.size(), region.results.size());
    Types wider;
    for (size_t i = 0; i < initial.size(); ++i) {
      wider.push_back(loosened(initial[i].type(), assumed[i], region.results[i].type()));
    }
    if (wider == assumed) return region;
    assumed = wider;
  }
}

using Copies = std::unordered_map<Value, Value>;

Values copy_nodes(Builder& b, const Graph& region, const Values& parameters, Copies& copies) {
  const auto copied = [&](Values values) {
    for (Value& value : values) value = copies.contains(value) ? copies.at(value) : value;
    return values;
  };
  const auto bind = [&](const Values& old, const Values& fresh) {
    for (size_t i = 0; i < old.size(); ++i) copies[old[i]] = fresh.at(i);
  };
  const std::shared_ptr<const Source> outer_source = b.source();
  bind(region.parameters(), parameters);
  for (const auto& node : region.nodes) {
    const auto copy_inner = [&](size_t index, const Values& inner) {
      return copy_nodes(b, node->regions[index], inner, copies);
    };
    b.set_source(node->source);
    const Values inputs = copied(node->inputs);
    bind(node->outputs(), node->regions.empty() ? b.add_node(node->op, inputs)
                                                : node->op.rebuild(inputs, copy_inner));
  }
  b.set_source(outer_source);
  return copied(region.results);
}

bool always_true(Value condition) { return !condition || condition.scalar() == 1.0; }

/// What a loop's body is like on any trip.
struct Survey {
  Types outputs;
  bool may_stop = false;
};

Survey survey(Builder& b, const Values& state, const Body& body) {
  Survey found;
  settled_region(b, state, [&](const Values& variables) {
    const LoopStep step = body(b.parameter(Type(DType::kInt64, {})), variables);
    found = {types_of(step.outputs), !always_true(step.keep_going)};
    return step.state;
  });
  return found;
}

/// Nothing if some trip's condition is known only at run time.
std::optional<Values> unrolled(Builder& b, int64_t trips, Values state, const Body& body) {
  const Repeating repeating(trips);
  std::vector<Values> outputs;
  for (int64_t trip = 0; trip < trips; ++trip) {
    const LoopStep step = body(b.constant(Tensor::of<int64_t>({}, {trip})), state);
    state = step.state;
    outputs.resize(step.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(step.outputs[i]);
    if (always_true(step.keep_going)) continue;
    if (!step.keep_going.scalar()) return std::nullopt;
    break;
  }
  for (const Values& rows : outputs) state.push_back(stack(rows, 0));
  return state;
}

Values rolled(Builder& b, Value trips, Value keep_going, const Values& state, const Body& body);

/// For outputs whose sizes only the body knows. Each is gathered as a flat list, which starts with
/// a spare element, beside the shape of the stack so far.
Values rolled_flat(Builder& b, Value trips, Value keep_going, const Values& state, const Body& body,
                   const Types& outputs) {
  const int64_t own = std::ssize(state);
  Values variables = state;
  for (const Type& output : outputs) {
    variables.push_back(b.constant(Tensor::zeros(output.dtype(), {1})));
    variables.push_back(b.ints(chain({0}, Ints(output.rank(), 1))));
  }
  const auto append = [&](Value trip, const Values& now) {
    const LoopStep step = body(trip, sublist(now, 0, own));
    Values next = step.state;
    for (const Value output : step.outputs) {
      next.push_back(concat({now.at(next.size()), flatten(output)}, 0));
      next.push_back(concat({unsqueeze(trip + 1, {0}), shape_of(output)}, 0));
    }
    return LoopStep{next, {}, step.keep_going};
  };
  const Values last = rolled(b, trips, keep_going, variables, append);
  Values results = sublist(last, 0, own);
  for (size_t i = own; i < last.size(); i += 2) {
    results.push_back(b.add(Reshape{}, slice(last[i], 0, 1, last[i].dim(0)), last[i + 1]));
  }
  return results;
}

Values rolled(Builder& b, Value trips, Value keep_going, const Values& state, const Body& body) {
  const Survey found = survey(b, state, body);
  for (const Type& output : found.outputs) {
    if (!is_in_scope(b, product(output.shape())))
      return rolled_flat(b, trips, keep_going, state, body, found.outputs);
  }
  const bool counted = trips && always_true(keep_going) && !found.may_stop;
  // A counted loop fills its outputs in place. Any other appends to a first row that is dropped
  // later, since Core ML has no empty tensors.
  const Value rows = counted ? unsqueeze(maximum(trips, 0), {0}) : b.ints({1});
  Values variables = state;
  for (const Type& output : found.outputs) {
    const Value zero = b.constant(Tensor::zeros(output.dtype(), {}));
    variables.push_back(b.add(Expand{}, zero, concat({rows, sizes(b, output.shape())}, 0)));
  }
  const int64_t kept = std::ssize(variables);
  variables.push_back(b.scalar(0, DType::kInt64));
  if (!counted) variables.push_back(keep_going ? keep_going : b.scalar(1, DType::kBool));

  const auto condition = [&](const Values& now) {
    if (counted) return less(now[kept], trips);
    return trips ? less(now[kept], trips) & now.back() : now.back();
  };
  const auto advance = [&](const Values& now) {
    const Value trip = now[kept];
    const LoopStep step = body(trip, sublist(now, 0, std::ssize(state)));
    Values next = step.state;
    for (const Value output : step.outputs) {
      const Value so_far = now.at(next.size());
      const Value row = unsqueeze(output, {0});
      next.push_back(counted ? b.add(ScatterNd{.wraps = false}, so_far, with_rank(trip, 2), row)
                             : concat({so_far, row}, 0));
    }
    next.push_back(trip + 1);
    if (!counted) next.push_back(step.keep_going ? step.keep_going : now.back());
    return next;
  };
  Values results = sublist(while_loop(variables, condition, advance), 0, kept);
  for (int64_t i = std::ssize(state); i < kept && !counted; ++i) {
    results[i] = slice(results[i], 0, 1, results[i].dim(0));
  }
  return results;
}

}  // namespace

Types If::infer(const Node& node) const {
  require_condition(node.input(0));
  require(node.regions.size() == 2, "expects two branches");
  for (const Graph& side : node.regions) require(side.parameters().empty(), "a branch has inputs");
  return either_of(node.regions[0].results, node.regions[1].results);
}

Values If::rebuild(const Values& inputs, const RegionCopier& copy) const {
  return branch(
      inputs.front(), [&] { return copy(0, {}); }, [&] { return copy(1, {}); });
}

Types While::infer(const Node& node) const {
  require(node.regions.size() == 2 && node.regions[0].results.size() == 1,
          "expects a condition and a body");
  require_condition(node.regions[0].results[0]);
  for (const Graph& region : node.regions) either_of(node.inputs, region.parameters());
  return either_of(node.inputs, node.regions[1].results);
}

Values While::rebuild(const Values& inputs, const RegionCopier& copy) const {
  return while_loop(
      inputs, [&](const Values& variables) { return copy(0, variables).front(); },
      [&](const Values& variables) { return copy(1, variables); });
}

Type Assume::infer(Value condition, Value x) const {
  require_condition(condition);
  return x.type();
}

Values branch(Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false) {
  if (const std::optional<double> known = condition.scalar()) {
    return *known != 0 ? if_true() : if_false();
  }
  Builder& b = condition.builder();
  std::vector<Graph> sides;
  sides.push_back(b.region({}, [&](const Values&) { return if_true(); }));
  sides.push_back(b.region({}, [&](const Values&) { return if_false(); }));
  return b.add_node(If{}, {condition}, std::move(sides));
}

Values copy_region(Builder& b, const Graph& region, const Values& parameters) {
  Copies copies;
  return copy_nodes(b, region, parameters, copies);
}

Values while_loop(const Values& initial, const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& body) {
  require(!initial.empty(), "a loop has no variables");
  Builder& b = initial.front().builder();
  std::vector<Graph> regions(2);
  regions[1] = settled_region(b, initial, body);
  regions[0] = b.region(types_of(regions[1].parameters()),
                        [&](const Values& variables) { return Values{condition(variables)}; });
  return b.add_node(While{}, initial, std::move(regions));
}

Values loop(Builder& b, Value trips, Value keep_going, const Values& state, const Body& body) {
  const bool carries_sequence = std::any_of(
      state.begin(), state.end(), [](Value variable) { return !variable.type().is_tensor(); });
  const int64_t most =
      carries_sequence ? std::min(kMostUnrolledSequenceTrips, kMostUnrolledSequenceBodies / repeats)
                       : std::clamp<int64_t>(kMostUnrolledBodies / repeats, 1, kMostUnrolledTrips);
  const double count = trips.scalar().value_or(0);
  if (0 < count && count <= static_cast<double>(most) && always_true(keep_going)) {
    if (auto results = unrolled(b, static_cast<int64_t>(count), state, body)) return *results;
  }
  return rolled(b, trips, keep_going, state, body);
}

}  // namespace pippin
