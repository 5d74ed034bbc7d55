#include "passes/loops.h"

#include <unordered_map>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/control.h"
#include "ops/sequence.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Kind = SequenceOp::Kind;

bool is(const Node* node, Kind kind) {
  return node != nullptr && node->as<SequenceOp>() != nullptr &&
         node->as<SequenceOp>()->kind == kind;
}

/// A variable that its loop only appends to.
struct Collector {
  const Node* loop;
  size_t variable;
  int64_t axis;
  /// The rest is for a sequence.
  const Node* join = nullptr;
  Dims row = {};  ///< The shape of the spare row.

  Value before() const { return loop->regions[1].parameters()[variable]; }
  const Node* append() const { return loop->regions[1].results[variable].producer(); }
  bool stacks() const { return is(join, Kind::kStack); }

  /// Whether the variable's readers are the append and `more` others, and nothing reads the append.
  bool only_appends(int64_t more) const {
    return append() != nullptr && append()->input(0) == before() &&
           before().data().uses == 1 + more && append()->output().has_one_use() &&
           loop->regions[0].parameters()[variable].data().uses == 0;
  }
};

std::optional<Collector> growing_tensor(const Node& loop, size_t variable) {
  const Value start = loop.input(variable);
  const auto* op = loop.regions[1].results[variable].produced_by<Concat>();
  if (op == nullptr || !start.type().is_ranked() || start.dim(op->axis) != 0) return {};
  const Collector found{&loop, variable, op->axis};
  return found.only_appends(0) ? std::optional(found) : std::nullopt;
}

std::optional<Collector> joined_sequence(const Node& join) {
  const Value sequence = join.input(0);
  if (sequence.produced_by<While>() == nullptr || !sequence.has_one_use()) return {};
  const Node& loop = *sequence.producer();
  Collector found{&loop, static_cast<size_t>(&sequence.data() - loop.results.data()), 0, &join};
  if (!items_of(loop.input(found.variable)) || !found.only_appends(1)) return {};
  if (!is(found.append(), Kind::kInsert)) return {};
  const Value position = found.append()->input(1);
  const Value item = found.append()->input(2);
  const bool is_at_end = is(position.producer(), Kind::kLength) &&
                         position.operand(0) == found.before() && position.has_one_use();
  if (!is_at_end || !item.type().is_ranked()) return {};
  found.axis = resolve_axis(join.as<SequenceOp>()->axis, item.rank() + (found.stacks() ? 1 : 0));
  found.row = item.shape();
  if (found.stacks()) found.row.insert(found.row.begin() + found.axis, 1);
  found.row[found.axis] = 1;
  return found;
}

class LoopRewriter : public Rewriter {
 public:
  explicit LoopRewriter(std::vector<Collector> collectors)
      : Rewriter(folder()), collectors_(std::move(collectors)) {}

 private:
  Values visit(const Node& old, const Values& inputs) override {
    if (old.as<While>() != nullptr) return visit_loop(old, inputs);
    const auto role = roles_.find(&old);
    if (role == roles_.end()) return copy(old, inputs);
    if (is(&old, Kind::kLength)) return {size_value(builder(), 0)};  // Only the append read it.
    if (!is(&old, Kind::kInsert)) return {inputs[0]};
    return {concat({inputs[0], as_rows(*role->second, inputs[2])}, role->second->axis)};
  }

  Values visit_loop(const Node& old, Values inputs) {
    std::vector<const Collector*> changed;
    for (const Collector& collector : collectors_) {
      if (collector.loop != &old || !is_in_scope(builder(), product(collector.row))) continue;
      changed.push_back(&collector);
      Value& start = inputs[collector.variable];
      start = collector.join != nullptr ? start_of_sequence(collector, start)
                                        : spare_row(start, collector.axis);
    }
    Values results = copy(old, inputs);
    for (const Collector* collector : changed) {
      Value& all = results[collector->variable];
      all = slice(all, collector->axis, 1, all.dim(collector->axis));
    }
    return results;
  }

  Value spare_row(Value empty, int64_t axis) {
    Dims shape = empty.shape();
    shape[axis] = 1;
    return full(builder(), shape, 0, empty.dtype());
  }

  Value start_of_sequence(const Collector& collector, Value sequence) {
    const Node* append = collector.append();
    for (const Node* node : {append, append->input(1).producer(), collector.join})
      roles_[node] = &collector;
    Values rows{full(builder(), collector.row, 0, append->input(2).dtype())};
    for (const Value item : sequence.producer()->inputs) rows.push_back(as_rows(collector, item));
    return concat(rows, collector.axis);
  }

  static Value as_rows(const Collector& collector, Value item) {
    return collector.stacks() ? unsqueeze(item, {collector.axis}) : item;
  }

  std::vector<Collector> collectors_;
  std::unordered_map<const Node*, const Collector*> roles_;  ///< The ops on their sequences.
};

}  // namespace

void collect_in_tensors(Graph& graph) {
  std::vector<Collector> collectors;
  const auto note = [&](const std::optional<Collector>& found) {
    if (found) collectors.push_back(*found);
  };
  for_each_node(graph, [&](const Node& node) {
    if (is(&node, Kind::kConcat) || is(&node, Kind::kStack)) note(joined_sequence(node));
    for (size_t i = 0; node.as<While>() != nullptr && i < node.inputs.size(); ++i)
      note(growing_tensor(node, i));
  });
  if (!collectors.empty()) graph = LoopRewriter(std::move(collectors)).run(graph);
}

}  // namespace pippin
