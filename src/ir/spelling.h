// How a node is spelled in a format whose graphs are lists of named calls. One function an op gives
// either the calls or an objection, so a target's verdict and its writer cannot disagree.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "ir/model.h"
#include "ir/names.h"
#include "ir/target.h"

namespace pippin {

/// An operand of a call: left out, a value of the graph, a constant, or a result of an earlier
/// call.
struct Term {
  struct Result {
    size_t call;
    size_t index;
  };
  // NOLINTBEGIN(google-explicit-constructor)
  Term() = default;
  Term(Value value);
  Term(const Tensor& constant) : held(Constant(constant)) {}
  Term(Result result) : held(result) {}
  // NOLINTEND(google-explicit-constructor)

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_left_out() const { return held.index() == 0; }

  std::variant<std::monostate, Value, Constant, Result> held;
};

using Terms = std::vector<Term>;

struct Attribute {
  std::string name;
  std::variant<int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>>
      value;
};

using Attributes = std::vector<Attribute>;

struct SpelledCall {
  std::string op;
  Terms inputs;
  Attributes attributes;
  size_t result_count;
};

/// The terms that hold a node's results, or why there are none.
struct Spelled {
  // NOLINTBEGIN(google-explicit-constructor)
  Spelled(Term result) : results{std::move(result)} {}
  Spelled(Terms results) : results(std::move(results)) {}
  Spelled(Objection objection) : verdict(std::move(objection)) {}
  // NOLINTEND(google-explicit-constructor)

  Terms results;
  Legality verdict;
};

/// Collects the calls for one node.
class Spelling {
 public:
  /// `version` is the format's, such as an opset.
  explicit Spelling(int64_t version = 0) : version_(version) {}

  int64_t version() const { return version_; }
  const std::vector<SpelledCall>& calls() const { return calls_; }

  Term call(std::string op, Terms inputs, Attributes attributes = {});
  Terms call_for(size_t result_count, std::string op, Terms inputs, Attributes attributes = {});

 private:
  int64_t version_;
  std::vector<SpelledCall> calls_;
};

/// A row of a format's table.
struct Speller {
  const OpInfo* op;
  Spelled (*spell)(Spelling& s, const Node& node);
};

/// The row for a function `Spelled spell(Spelling&, const T&, const Node&)`.
template <class T, Spelled (*kSpell)(Spelling&, const T&, const Node&)>
constexpr Speller speller() {
  return {&kOpInfo<T>, [](Spelling& s, const Node& n) { return kSpell(s, *n.as<T>(), n); }};
}

/// By the table's row for the node's op. Without one, it objects.
Spelled spell_by(std::span<const Speller> table, Spelling& s, const Node& node);

/// The node's inputs as they stand.
Terms operands_of(const Node& node);

/// A call whose inputs and results have their names. An input that is left out has an empty one.
struct NamedCall {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// The spelling's calls, with `results` under `result_names` and all others under fresh ones.
/// `name_term` names the graph's values and the constants.
std::vector<NamedCall> name_calls(const Spelling& spelling, const Terms& results,
                                  const std::vector<std::string>& result_names, Names& names,
                                  const std::function<std::string(const Term&)>& name_term);

/// For a format with one name for each value. A port that gets another name gets a notice.
void make_port_names_distinct(Model& model);

}  // namespace pippin
