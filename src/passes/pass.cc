#include "passes/pass.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "base/lists.h"
#include "base/words.h"
#include "ir/text.h"

namespace pippin {
namespace {

/// Empty if every value is defined before it is read, and none still knows a builder.
std::string flaw_in(const Graph& graph, std::unordered_set<Value>& in_scope) {
  Values own = graph.parameters();
  in_scope.insert(own.begin(), own.end());
  const auto is_known = [&](Value value) { return !value || in_scope.contains(value); };
  for (const auto& node : graph.nodes) {
    if (!std::ranges::all_of(node->inputs, is_known))
      return node->label() + " reads an unknown value";
    for (const Graph& region : node->regions) {
      if (std::string flaw = flaw_in(region, in_scope); !flaw.empty()) return flaw;
    }
    for (const Value result : node->outputs()) {
      if (result.producer() != node.get()) return node->label() + " does not own its result";
      if (result.data().builder != nullptr) return node->label() + " still knows its builder";
      in_scope.insert(own.emplace_back(result));
    }
  }
  if (!std::ranges::all_of(graph.results, is_known)) return "a result is an unknown value";
  for (const Value value : own) in_scope.erase(value);
  return {};
}

void check(const Model& model, std::string_view pass) {
  std::unordered_set<Value> in_scope;
  std::string flaw = flaw_in(model.graph, in_scope);
  if (model.graph.parameter_data.size() != model.signature.inputs.size() ||
      model.graph.results.size() != model.signature.outputs.size())
    flaw = "the graph does not match its signature";
  if (!flaw.empty()) throw std::logic_error(fmt::format("after the pass {}, {}", pass, flaw));
}

void tell(const std::string& text) { std::fputs(printable(text).c_str(), stderr); }

void require_known_names(const Passes& passes, const Trace& trace) {
  std::vector<std::string_view> names;
  for (const Pass& pass : passes) names.push_back(pass.name);
  for (const std::string& name : chain(trace.print_after, {trace.stop_after})) {
    require(name.empty() || name == "all" || contains(names, name),
            "there is no pass '{}'; for this output there are: {}", name, join(names));
  }
}

}  // namespace

Diagnostics run_passes(Module& module, const Passes& passes, const Trace& trace,
                       const Progress& progress) {
  static const bool checks = std::getenv("PIPPIN_CHECK_PASSES") != nullptr;
  require_known_names(passes, trace);
  Diagnostics all;
  for (size_t i = 0; i < passes.size() && (all.obstacles.empty() || passes[i].tolerant); ++i) {
    const Pass& pass = passes[i];
    if (progress)
      progress("optimising", static_cast<double>(i) / static_cast<double>(passes.size()));
    const auto start = std::chrono::steady_clock::now();
    all.add(pass.run(module));
    const std::chrono::duration<double, std::milli> taken =
        std::chrono::steady_clock::now() - start;
    if (trace.timings) tell(fmt::format("{:10.1f} ms  {}\n", taken.count(), pass.name));
    for (const Model& model : module.functions) {
      if (checks && all.obstacles.empty()) check(model, pass.name);
      if (contains(trace.print_after, pass.name) || contains(trace.print_after, "all"))
        tell(fmt::format("After {}: {}{}", pass.name, model.function, print_graph(model.graph)));
    }
    if (pass.name == trace.stop_after) break;
  }
  return all;
}

}  // namespace pippin
