#include "ir/graph.h"

#include <unordered_set>
#include <utility>

#include "base/lists.h"
#include "base/option.h"

namespace pippin {
namespace {

constexpr int64_t kLongestList = 1 << 16;

void schedule(Graph& graph) {
  std::vector<std::unique_ptr<Node>> waiting = std::exchange(graph.nodes, {});
  for (size_t i = 0; i < waiting.size(); ++i) {
    for (Graph& region : waiting[i]->regions) schedule(region);
    waiting[i]->position = i;
  }

  // A stack of our own, since graphs can be deeper than the call stack.
  struct Visit {
    std::unique_ptr<Node> node;
    size_t needs_left;
  };
  std::vector<Visit> path;
  Values needs;  // Of all the nodes on the path, with the next one last.
  const auto enter = [&](std::unique_ptr<Node> node, const Values& reads) {
    needs.insert(needs.end(), reads.rbegin(), reads.rend());
    path.push_back({std::move(node), reads.size()});
  };
  graph.nodes.reserve(waiting.size());
  enter(nullptr, graph.results);
  while (!path.empty()) {
    if (path.back().needs_left-- == 0) {
      if (path.back().node) graph.nodes.push_back(std::move(path.back().node));
      path.pop_back();
      continue;
    }
    const Node* next = needs.back().producer();
    needs.pop_back();
    const bool waits =
        next != nullptr && next->position < waiting.size() && waiting[next->position].get() == next;
    if (waits) enter(std::move(waiting[next->position]), dependencies(*next));
  }
}

void count_uses(const Graph& graph) {
  for (const Value parameter : graph.parameters()) parameter.data().uses = 0;
  for (const auto& node : graph.nodes) {
    for (ValueData& result : node->results) result.uses = 0;
    for (const Value input : node->inputs) {
      if (input) ++input.data().uses;
    }
    for (const Graph& region : node->regions) count_uses(region);
  }
  for (const Value result : graph.results) ++result.data().uses;
}

}  // namespace

ValueData& Value::data() const {
  require(data_ != nullptr, "a required input is missing");
  return *data_;
}

const Dim& Value::dim(int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }

Value Value::operand(size_t index) const { return producer()->input(index); }

const Constant* Value::constant() const {
  const auto* op = produced_by<Const>();
  return op != nullptr ? &op->value : nullptr;
}

std::optional<double> Value::scalar() const {
  const Constant* value = constant();
  if (value == nullptr || value->size() != 1 || value->dtype() == DType::kString) {
    return std::nullopt;
  }
  return value->load().item();
}

Contents Value::contents() const {
  if (!data().contents.empty()) return data().contents;
  refuse_unless(type().is_static(), "the length of a list of sizes is known only at run time");
  const int64_t count = size().value();
  require(count <= kLongestList, "expects a short list, got {}", type());
  if (constant() == nullptr || is_float(dtype())) return Contents(count);
  const Ints elements = constant()->load().to_ints();
  return {elements.begin(), elements.end()};
}

Tensor Value::tensor(std::string_view what) const {
  require(data_ != nullptr, "{} is missing", what);
  if (constant() != nullptr) return constant()->load();
  Value origin = *this;
  while (origin.producer() != nullptr && origin.producer()->op.has(kKeepsOrder))
    origin = origin.operand(0);
  const bool is_given = origin.producer() == nullptr && !origin.data().name.empty();
  const std::string way_out =
      is_given ? fmt::format("; if '{}' is an input of the model, {} makes it constant",
                             origin.data().name, Option{"bind"})
               : "";
  refuse("{} must be constant, but is computed at run time{}", what, way_out);
}

Values Graph::parameters() const {
  Values values;
  for (const auto& data : parameter_data) values.emplace_back(data.get());
  return values;
}

Values Node::outputs() const {
  Values values;
  for (ValueData& data : results) values.emplace_back(&data);
  return values;
}

std::string Node::label() const {
  if (!source) return std::string(op.name());
  return source->name.empty() ? source->op : fmt::format("{} '{}'", source->op, source->name);
}

Values dependencies(const Node& node) {
  Values needs = node.inputs;
  std::erase(needs, Value());
  for (const Graph& region : node.regions) {
    const Values parameters = region.parameters();
    std::unordered_set<Value> seen(parameters.begin(), parameters.end());
    const auto capture = [&](const Values& reads) {
      for (const Value value : reads) {
        if (seen.insert(value).second) needs.push_back(value);
      }
    };
    for (const auto& inner : region.nodes) {
      capture(dependencies(*inner));
      for (const Value output : inner->outputs()) seen.insert(output);
    }
    capture(region.results);
  }
  return needs;
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const auto& node : graph.nodes) {
    visit(*node);
    for (const Graph& region : node->regions) for_each_node(region, visit);
  }
}

void tidy(Graph& graph) {
  schedule(graph);
  count_uses(graph);
}

}  // namespace pippin
