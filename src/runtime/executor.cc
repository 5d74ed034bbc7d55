#include "runtime/executor.h"

#include <chrono>

#include "ir/rewriter.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/opaque.h"
#include "ops/random.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool runs_directly(const Node& node) {
  return node.as<Const>() != nullptr || node.as<Assume>() != nullptr || !node.regions.empty() ||
         is_container_op(node.op) || has_kernel(node.op);
}

bool is_narrow_float(Value value) {
  return value && value.type().is_tensor() && is_float(value.dtype()) &&
         bit_width(value.dtype()) == 16;
}

/// Rounds once, at the end, as a kernel for the whole op would.
Values decompose_in_fp32(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    if (is_narrow_float(input)) input = cast(input, DType::kFloat32);
  }
  if (inputs == node.inputs) {
    Values results = node.op.decompose(node);
    refuse_unless(!results.empty(), "the executor has no kernel for it");
    return results;
  }
  Values results = node.builder().add_node(node.op, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_narrow_float(node.output(i))) results[i] = cast(results[i], node.output(i).dtype());
  }
  return results;
}

void find_last_uses(const Graph& graph, std::unordered_map<const Node*, Values>& last_uses) {
  std::unordered_map<Value, const Node*> last;  // Of this graph's own values.
  for (const auto& node : graph.nodes) {
    for (const Value needed : dependencies(*node)) {
      if (const auto own = last.find(needed); own != last.end()) own->second = node.get();
    }
    for (const Value output : node->outputs()) last[output] = node.get();
    for (const Graph& region : node->regions) find_last_uses(region, last_uses);
  }
  for (const Value result : graph.results) last.erase(result);
  for (const auto& [value, node] : last) last_uses[node].push_back(value);
}

bool suits(const Tensor& tensor, const Type& type) {
  if (!type.is_tensor()) return !tensor || type.kind() == Type::Kind::kUnknown;
  if (!tensor || tensor.dtype() != type.dtype()) return false;
  return !type.is_ranked() || std::equal(type.shape().begin(), type.shape().end(),
                                         tensor.shape().begin(), tensor.shape().end(), may_equal);
}

}  // namespace

class Executor::Session {
 public:
  Session(const Executor& executor, const RunHooks& hooks) : executor_(executor), hooks_(hooks) {}

  Data run(const Graph& graph, const Data& arguments) {
    const Values parameters = graph.parameters();
    for (size_t i = 0; i < parameters.size(); ++i) store(parameters[i], arguments.at(i));
    const bool outermost = &graph == &executor_.graph_;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = *graph.nodes[i];
      if (outermost) done_ = static_cast<double>(i) / static_cast<double>(graph.nodes.size());
      if (hooks_.progress) hooks_.progress("running", done_);
      // A region's constants are kept, so that a loop loads them once.
      if (node.as<Const>() == nullptr || !live_.contains(node.output())) step(node);
      const auto dying = executor_.last_uses_.find(&node);
      if (dying == executor_.last_uses_.end()) continue;
      for (const Value value : dying->second) {
        if (outermost || value.constant() == nullptr) live_.erase(value);
      }
    }
    return load(graph.results);
  }

 private:
  void store(Value value, const Datum& datum) {
    if (!suits(datum.tensor, value.type())) {
      fail("expects {}, got {}{}", value.type(), datum.tensor.dtype(), datum.tensor.shape());
    }
    live_[value] = datum;
  }

  Data load(const Values& values) const {
    Data data;
    data.reserve(values.size());
    for (const Value value : values) data.push_back(value ? live_.at(value) : Datum());
    return data;
  }

  void step(const Node& node) {
    try {
      const auto start = std::chrono::steady_clock::now();
      const Data results = compute(node, load(node.inputs));
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      if (hooks_.timed && node.regions.empty()) hooks_.timed(node, taken.count());
      for (size_t i = 0; i < results.size(); ++i) {
        store(node.output(i), results[i]);
        if (hooks_.observe && results[i].tensor) hooks_.observe(node.output(i), results[i].tensor);
      }
    } catch (const Error& error) {
      throw error.at(node.label());
    }
  }

  Data compute(const Node& node, Data inputs) {
    const auto holds = [](const Datum& condition) { return condition.tensor.item() != 0; };
    if (const auto* constant = node.as<Const>()) {
      const auto kept = executor_.weights_.find(&node);
      return {kept != executor_.weights_.end() ? kept->second : constant->value.load()};
    }
    if (node.as<If>() != nullptr) return run(node.regions[holds(inputs[0]) ? 0 : 1], {});
    if (node.as<While>() != nullptr) {
      while (holds(run(node.regions[0], inputs).front())) inputs = run(node.regions[1], inputs);
      return inputs;
    }
    if (const auto* assumption = node.as<Assume>()) {
      require(holds(inputs[0]), "{}", assumption->message);
      return {inputs[1]};
    }
    if (is_container_op(node.op)) return {run_container_op(node.op, inputs)};

    Tensors tensors;
    Types types;
    bool all_static = true;
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors.push_back(inputs[i].tensor);
      all_static = all_static && (!node.inputs[i] || node.inputs[i].type().is_static());
    }
    for (const ValueData& result : node.results) {
      types.push_back(result.type);
      all_static = all_static && result.type.is_static();
    }
    if (hooks_.fixes_draws && node.as<Random>() != nullptr) {
      Random fixed = *node.as<Random>();
      fixed.seed = 0;
      return {evaluate(fixed, tensors).front()};
    }
    const Tensors results =
        all_static ? evaluate_checked(node.op, tensors, types) : evaluate(node.op, tensors);
    return {results.begin(), results.end()};
  }

  const Executor& executor_;
  const RunHooks& hooks_;
  std::unordered_map<Value, Datum> live_;
  double done_ = 0;
};

Executor::Executor(const Graph& graph) {
  const std::vector<Obstacle> obstacles = opaque_nodes(graph);
  refuse_unless(obstacles.empty(), "cannot run these nodes:\n{}", describe(obstacles));
  graph_ = Rewriter(folder()).run(graph);
  const auto lower = [](const Node& node) {
    return runs_directly(node) ? Values() : decompose_in_fp32(node);
  };
  while (true) {
    bool ready = true;
    for_each_node(graph_, [&](const Node& node) { ready = ready && runs_directly(node); });
    if (ready) break;
    apply_rule(graph_, folder(), lower);
  }
  find_last_uses(graph_, last_uses_);
}

void Executor::keep_weights() {
  for_each_node(graph_, [&](const Node& node) {
    const auto* constant = node.as<Const>();
    if (constant != nullptr && !weights_.contains(&node))
      weights_.emplace(&node, constant->value.load());
  });
}

Data Executor::run(const Data& inputs, const RunHooks& hooks) const {
  require(inputs.size() == graph_.parameter_data.size(), "expects {} inputs, got {}",
          graph_.parameter_data.size(), inputs.size());
  return Session(*this, hooks).run(graph_, inputs);
}

}  // namespace pippin
