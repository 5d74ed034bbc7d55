// Branches and loops.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// The results of the first region if the bool scalar is true, or else those of the second.
struct If {
  static constexpr std::string_view kName = "if";
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Node& node) const;
  Values rebuild(const Values& inputs, const RegionCopier& copy) const;
};

/// While the first region gives true for the variables, replaces them by what the second gives.
struct While {
  static constexpr std::string_view kName = "while";
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Node& node) const;
  Values rebuild(const Values& inputs, const RegionCopier& copy) const;
};

/// x, unless the bool scalar is false: then running fails with the message. It stands for a branch
/// that could not be built.
struct Assume {
  static constexpr std::string_view kName = "assume";
  std::string message;
  static auto fields() { return std::tuple{Field{"message", &Assume::message}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value condition, Value x) const;
  Value decompose(Value /*condition*/, Value x) const { return x; }
};

/// A known condition leaves only the nodes of its own side.
Values branch(Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false);

/// Adds the nodes of a region of the graph that is being built once more, and gives their results.
Values copy_region(Builder& b, const Graph& region, const Values& parameters);

/// The functions may be called several times, until the variables' types have settled.
Values while_loop(const Values& initial, const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& body);

struct LoopStep {
  Values state;
  Values outputs = {};    ///< Stacked along a new first axis.
  Value keep_going = {};  ///< A bool scalar. Null for always.
};

/// Calls `body` with the trip's number (an int64 scalar) and the state, at most `trips` times and
/// while `keep_going`; either may be null. Gives the last state, then the stacked outputs. A short
/// loop of known length is unrolled, unless those around it have multiplied it too often already.
Values loop(Builder& b, Value trips, Value keep_going, const Values& state,
            const std::function<LoopStep(Value trip, const Values& state)>& body);

}  // namespace pippin
