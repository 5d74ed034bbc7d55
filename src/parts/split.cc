#include "parts/split.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/lists.h"
#include "ir/copier.h"
#include "ir/names.h"
#include "ir/ports.h"
#include "parts/plan.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// Every format has ports of such a type.
bool can_cross(const Type& type) {
  constexpr std::array kTypes{DType::kFloat16, DType::kFloat32, DType::kInt32};
  return type.is_static() && contains(kTypes, type.dtype()) && 1 <= type.rank() && type.rank() <= 5;
}

/// A costly node goes into the first part that has its weights and its inputs.
class FunctionSplitter {
 public:
  FunctionSplitter(const Model& model, const HashMap<Constant, size_t>& plan, size_t count)
      : model_(model), uses_(model.graph), parameters_(model.graph.parameters()), needs_(count) {
    for (const auto& node : model.graph.nodes) assign(*node, plan);
    const size_t plain = without_state(model.signature.outputs).size();
    for (size_t i = 0; i < model.graph.results.size(); ++i) {
      const Value result = model.graph.results[i];
      const size_t part = i >= plain && uses_.is_costly(result) ? part_.at(result) : count - 1;
      result_parts_.push_back(part);
      needs_[part].roots.push_back(result);
    }
    for (const Port& port : chain(model.signature.inputs, model.signature.outputs))
      names_.take(port.name);
    for (size_t part = count; part-- > 0;) find_needs(part);
  }

  Model part(size_t index) const {
    const Needs& needs = needs_[index];
    const auto& [inputs, outputs, labels] = model_.signature;
    Builder b(folder());
    Model model{.format = model_.format, .metadata = model_.metadata, .function = model_.function};
    Copier copier(b);
    const auto add_input = [&](Value old, const Port& port) {
      model.signature.inputs.push_back(port);
      copier.bind({old}, {b.parameter(old.type(), port.name)});
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_unread = index == 0 && parameters_[i].data().uses == 0;
      if (!inputs[i].is_state() && (needs.values.contains(parameters_[i]) || is_unread))
        add_input(parameters_[i], inputs[i]);
    }
    for (const Value old : needs.taken) add_input(old, crossing_.at(old));
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].is_state()) continue;
      const bool is_own = result_parts_[outputs.size() - (inputs.size() - i)] == index;
      refuse_unless(is_own || !needs.values.contains(parameters_[i]),
                    "two parts would need the state '{}'", inputs[i].name);
      if (is_own) add_input(parameters_[i], inputs[i]);
    }
    for (const auto& node : model_.graph.nodes) {
      if (needs.nodes.contains(node.get())) copier.add(*node);
    }

    Values results;
    for (const Value old : needs.given) {
      model.signature.outputs.push_back(crossing_.at(old));
      results.push_back(old);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (result_parts_[i] != index) continue;
      model.signature.outputs.push_back(outputs[i]);
      results.push_back(model_.graph.results[i]);
    }
    refuse_unless(!without_state(model.signature.outputs).empty(), "a part would have no output");
    if (index + 1 == needs_.size()) model.signature.labels = labels;
    model.graph = b.finish(copier.counterparts(results));
    tidy(model.graph);
    return model;
  }

 private:
  struct Needs {
    Values roots;  ///< What it must come by.
    Values taken;  ///< From earlier parts.
    Values given;  ///< To later ones.
    HashSet<const Node*> nodes;
    ValueMap<bool> values;
  };

  void assign(const Node& node, const HashMap<Constant, size_t>& plan) {
    if (!uses_.is_costly(node.output())) return;
    size_t part = 0;
    for (const Constant& weights : uses_.of(node))
      part = plan.contains(weights) ? std::max(part, plan.at(weights)) : part;
    for (const Value input : dependencies(node))
      part = uses_.is_costly(input) ? std::max(part, part_.at(input)) : part;
    for (const Value output : node.outputs()) part_[output] = part;
  }

  void find_needs(size_t part) {
    Needs& needs = needs_[part];
    Values open = chain(needs.roots, needs.given);
    while (!open.empty()) {
      const Value value = open.back();
      open.pop_back();
      if (std::exchange(needs.values[value], true)) continue;
      if (uses_.is_costly(value) && part_.at(value) < part) {
        needs.taken.push_back(value);
        hand_on(value);
      } else if (value.producer() != nullptr && needs.nodes.insert(value.producer()).second) {
        open = chain(std::move(open), dependencies(*value.producer()));
      }
    }
  }

  void hand_on(Value value) {
    if (crossing_.contains(value)) return;
    refuse_unless(can_cross(value.type()), "a value {} would pass from one part to another",
                  value.type());
    Values& given = needs_[part_.at(value)].given;
    const std::string name =
        fmt::format("part_{}_output_{}", part_.at(value) + 1, given.size() + 1);
    crossing_[value] = {names_.fresh(name), value.type()};
    given.push_back(value);
  }

  const Model& model_;
  WeightUses uses_;
  Values parameters_;
  std::vector<Needs> needs_;
  ValueMap<size_t> part_;
  ValueMap<Port> crossing_;
  std::vector<size_t> result_parts_;
  Names names_;
};

std::set<std::string> states_of(const Model& model) {
  std::set<std::string> names;
  for (const Port& port : model.signature.inputs) {
    if (port.is_state()) names.insert(port.name);
  }
  return names;
}

}  // namespace

std::vector<Module> split_into_parts(const Module& module, int64_t budget) {
  const Manifest& manifest = module.manifest();
  const auto is_variant = [&](const Model& model) {
    return manifest.source_of(model.function) == manifest.source_of(module.main().function);
  };
  refuse_unless(std::ranges::all_of(module.functions, is_variant),
                "its functions are different models");
  const HashMap<Constant, size_t> plan = plan_parts(module.main().graph, budget);
  size_t count = 1;
  for (const auto& [weights, part] : plan) count = std::max(count, part + 1);

  std::vector<Module> parts(count);
  for (const Model& model : module.functions) {
    const FunctionSplitter splitter(model, plan, count);
    for (size_t i = 0; i < count; ++i) {
      parts[i].functions.push_back(splitter.part(i));
      refuse_unless(states_of(parts[i].main()) == states_of(parts[i].functions.back()),
                    "its functions would keep a state in different parts");
    }
  }
  for (Module& part : parts) {
    part.manifest().function_sources = manifest.function_sources;
    part.manifest().decoding = manifest.decoding;
  }
  parts.front().manifest() = manifest;
  return parts;
}

}  // namespace pippin
