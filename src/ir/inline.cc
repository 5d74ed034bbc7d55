#include "ir/inline.h"

#include <unordered_map>

namespace pippin {
namespace {

class Inliner {
 public:
  explicit Inliner(Builder& b) : b_(b) {}

  Values call(const Graph& graph, const Values& arguments) {
    bind(graph.parameters(), arguments);
    for (const auto& node : graph.nodes) {
      b_.set_source(node->source);
      const Values inputs = counterparts(node->inputs);
      const auto copy = [&](size_t index, const Values& parameters) {
        return call(node->regions[index], parameters);
      };
      bind(node->outputs(),
           node->regions.empty() ? b_.add_node(node->op, inputs) : node->op.rebuild(inputs, copy));
    }
    return counterparts(graph.results);
  }

 private:
  void bind(const Values& old, const Values& values) {
    for (size_t i = 0; i < old.size(); ++i) {
      counterpart_[old[i]] = values.at(i);
      if (values[i] && values[i].data().name.empty()) values[i].data().name = old[i].data().name;
    }
  }

  Values counterparts(Values values) const {
    for (Value& value : values) value = value ? counterpart_.at(value) : value;
    return values;
  }

  Builder& b_;
  std::unordered_map<Value, Value> counterpart_;
};

}  // namespace

Values inline_graph(Builder& b, const Graph& graph, const Values& arguments) {
  return Inliner(b).call(graph, arguments);
}

}  // namespace pippin
