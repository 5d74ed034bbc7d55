#include "ops/control.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/sequence.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

const char* branch_name(bool side) { return side ? "then_branch" : "else_branch"; }

// A model may hold a branch for other shapes than the given ones, as for another sample rate.
Values branch_that_runs(Surroundings& surroundings, Value condition, const std::string& name,
                        const std::function<Values(bool side)>& read) {
  std::optional<bool> reading;
  const auto read_side = [&](bool side) {
    reading = side;
    Values results = read(side);
    reading.reset();
    return results;
  };
  try {
    return branch(
        condition, [&] { return read_side(true); }, [&] { return read_side(false); });
  } catch (const Error& error) {
    if (!reading || condition.constant() != nullptr || error.kind() != Error::Kind::kBadInput)
      throw;
    const bool kept = !*reading;
    const std::string message = fmt::format(
        "the condition '{}' is assumed to be {}, as the other branch cannot run at these shapes "
        "({})",
        name, kept, error.what());
    Values results = read(kept);
    surroundings.notices().add({"branch_assumed", message});
    for (Value& result : results)
      result = condition.builder().add(Assume{message}, kept ? condition : ~condition, result);
    return results;
  }
}

Results if_op(OnnxNode& n) {
  n.ignore({branch_name(true), branch_name(false)});
  return branch_that_runs(n.surroundings(), n.scalar(0), n[0].data().name,
                          [&](bool side) { return n.subgraph(branch_name(side)); });
}

/// Which of its producer's results x is.
size_t index_of(Value x) { return &x.data() - x.producer()->results.data(); }

/// The If that gives x one rank on one side and another on the other. Null if there is none.
const Node* fork_of(Value x) {
  constexpr size_t kLongestSide = 1024;  // Each node that reads x copies both sides.
  if (x.produced_by<If>() == nullptr || !x.type().is_tensor() || x.type().is_ranked())
    return nullptr;
  const Node& fork = *x.producer();
  const auto is_known = [&](const Graph& side) {
    const Value result = side.results[index_of(x)];
    return side.nodes.size() <= kLongestSide &&
           (result.type().is_ranked() || fork_of(result) != nullptr);
  };
  return std::ranges::all_of(fork.regions, is_known) ? &fork : nullptr;
}

Results loop_op(OnnxNode& n) {
  Builder& b = n.builder();
  const Values initial = n.inputs(2);
  const int64_t carried = std::ssize(initial);
  const bool endless = n.scalar(0).scalar().value_or(0) >= Dim::kUnbounded;
  return loop(
      b, endless ? Value() : n.scalar(0), n.scalar(1), initial,
      [&](Value trip, const Values& state) {
        const Values results = n.subgraph("body", chain({trip, b.scalar(1, DType::kBool)}, state));
        LoopStep step{sublist(results, 1, 1 + carried), sublist(results, 1 + carried),
                      reshape(results[0], {})};
        // A body may be given an optional and give back what it holds.
        for (int64_t i = 0; i < carried; ++i) {
          if (state[i].type().kind() == Type::Kind::kOptional &&
              step.state[i].type().kind() != Type::Kind::kOptional) {
            step.state[i] = b.add(OptionalOp{OptionalOp::Kind::kSome}, step.state[i]);
          }
        }
        return step;
      });
}

/// Runs the body over the first axis of each of `scanned`.
Values scan(OnnxNode& n, const Values& initial, const Values& scanned) {
  require(!scanned.empty(), "there is nothing to scan");
  Dim length = scanned[0].dim(0);
  for (const Value input : scanned) length = unify(length, input.dim(0));
  return loop(n.builder(), size_value(n.builder(), length), {}, initial,
              [&](Value trip, Values arguments) {
                for (const Value input : scanned)
                  arguments.push_back(gather_in_range(input, trip, 0));
                const Values results = n.subgraph("body", arguments);
                return LoopStep{sublist(results, 0, std::ssize(initial)),
                                sublist(results, std::ssize(initial))};
              });
}

Ints one_each(OnnxNode& n, std::string_view name, int64_t count) {
  const Ints values = n.ints(name, Ints(count));
  require(std::ssize(values) == count, "{} needs {} entries", name, count);
  return values;
}

Results scan_9(OnnxNode& n) {
  const int64_t carried = std::ssize(n.inputs()) - n.integer("num_scan_inputs");
  const Values initial = sublist(n.inputs(), 0, carried);
  Values scanned = n.inputs(carried);
  const Ints input_axes = one_each(n, "scan_input_axes", std::ssize(scanned));
  const Ints backward = one_each(n, "scan_input_directions", std::ssize(scanned));
  for (size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] =
        reverse(move_axis(scanned[i], input_axes[i], 0), backward[i] != 0 ? Ints{0} : Ints{});
  }
  Values results = scan(n, initial, scanned);
  const Ints output_axes = one_each(n, "scan_output_axes", std::ssize(results) - carried);
  const Ints prepended = one_each(n, "scan_output_directions", std::ssize(results) - carried);
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Value& output = results[carried + i];
    output = move_axis(reverse(output, prepended[i] != 0 ? Ints{0} : Ints{}), 0, output_axes[i]);
  }
  return results;
}

// The first version scans each entry of a batch by itself.
Results scan_8(OnnxNode& n) {
  n.decline(0, "sequence_lens");
  const Values batched = n.inputs(1);
  const int64_t carried = std::ssize(batched) - n.integer("num_scan_inputs");
  require(0 <= carried && carried < std::ssize(batched),
          "num_scan_inputs does not suit the inputs");
  const Ints backward = one_each(n, "directions", std::ssize(batched) - carried);
  return loop(n.builder(), size_value(n.builder(), batched[0].dim(0)), {}, {},
              [&](Value entry, const Values&) {
                Values own;
                for (const Value input : batched) own.push_back(gather_in_range(input, entry, 0));
                for (size_t i = 0; i < backward.size(); ++i) {
                  if (backward[i] != 0) own[carried + i] = reverse(own[carried + i], {0});
                }
                return LoopStep{{}, scan(n, sublist(own, 0, carried), sublist(own, carried))};
              });
}

Results sequence_map(OnnxNode& n) {
  Builder& b = n.builder();
  const auto map_one = [&](Value position) {
    Values arguments = n.inputs();
    for (Value& argument : arguments) {
      if (!argument.type().is_tensor()) argument = sequence_at(argument, position);
    }
    return n.subgraph("body", arguments);
  };
  Values empty;
  const Graph sample =
      b.region({Type(DType::kInt64, {})}, [&](const Values& at) { return map_one(at[0]); });
  for (const Value result : sample.results) empty.push_back(make_sequence(b, result.dtype(), {}));
  return loop(b, sequence_length(n[0]), {}, empty, [&](Value trip, Values sequences) {
    const Values items = map_one(trip);
    for (size_t i = 0; i < items.size(); ++i)
      sequences[i] = sequence_insert(sequences[i], {}, items[i]);
    return LoopStep{sequences};
  });
}

}  // namespace

Values import_for_each_rank(Surroundings& surroundings, const Values& inputs,
                            const std::function<Values(const Values&)>& import) {
  const auto forked = std::ranges::find_if(inputs, [](Value x) { return fork_of(x) != nullptr; });
  if (forked == inputs.end()) return import(inputs);
  Builder& b = surroundings.builder();
  const Value condition = forked->operand(0);
  const auto import_on = [&](bool side) {
    Values ranked = inputs;
    for (Value& input : ranked) {
      const Node* fork = fork_of(input);
      if (fork == nullptr || fork->input(0) != condition) continue;
      input = copy_region(b, fork->regions[side ? 0 : 1], {})[index_of(input)];
    }
    Values results = import_for_each_rank(surroundings, ranked, import);
    std::ranges::replace(results, Value(), condition);  // Any value serves where none is wanted.
    return results;
  };
  return branch_that_runs(surroundings, condition, condition.data().name, import_on);
}

Importers control_importers() {
  return {
      {"If", 1, if_op},
      {"Loop", 1, loop_op},
      {"Scan", 8, scan_8},
      {"Scan", 9, scan_9},
      {"SequenceMap", 17, sequence_map},
  };
}

}  // namespace pippin::onnx
