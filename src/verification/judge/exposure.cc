#include "verification/judge/exposure.h"

#include <unordered_map>

#include "base/by_name.h"
#include "meanings/uses.h"
#include "ops/detection.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

using Kind = Dense::Kind;

constexpr size_t kMostDense = 8;
constexpr std::string_view kAddedPrefix = "dense value #";

std::optional<Hidden> hidden_by(const Node& node) {
  if (is(node.output(), Unary::Kind::kSigmoid)) return Hidden{node.input(0), {Kind::kSigmoid}};
  if (const auto* op = node.as<Softmax>()) return Hidden{node.input(0), {Kind::kSoftmax, op->axis}};
  if (node.as<NonMaxSuppression>() != nullptr) return Hidden{node.input(1), {Kind::kThreshold}};
  const auto* op = node.as<Binary>();
  const bool is_threshold =
      op != nullptr && op->kind >= Binary::Kind::kLess && node.input(1).constant() != nullptr;
  if (is_threshold || node.as<ArgReduce>() != nullptr || node.as<TopK>() != nullptr)
    return Hidden{node.input(0), {Kind::kThreshold}};
  return {};
}

bool follows(Value x, const std::function<bool(const Node&)>& test) {
  return std::ranges::any_of(nodes_behind(x, is_layer),
                             [&](const Node* node) { return test(*node); });
}

bool picks_boxes(const Node& node) {
  if (!node.op.has(kMovesFirstInput) || node.facts().indexed.empty()) return false;
  const Value boxes = node.input(0);
  return boxes.rank() >= 2 && boxes.dim(-1) == 4 && follows(node.input(1), selects) &&
         !follows(boxes, selects);
}

}  // namespace

std::vector<Hidden> hidden_behind(Value y) {
  std::vector<Hidden> found;
  const auto add = [&](const Hidden& hidden) {
    const Value x = hidden.value;
    const bool is_new = std::ranges::count(found, x, &Hidden::value) == 0;
    if (is_new && x.type().is_ranked() && is_float(x.dtype()) && x.constant() == nullptr)
      found.push_back(hidden);
  };
  const Value last = before_moves(y);
  if (is(last, Unary::Kind::kRelu) || last.produced_by<Activation>() != nullptr)
    add({last.operand(0), {Kind::kThreshold}});
  const auto hides = [](const Node& node) { return hidden_by(node).has_value(); };
  for (const Node* node : nodes_behind(y, is_layer)) {
    if (found.size() >= kMostDense) break;
    const std::optional<Hidden> hidden = hidden_by(*node);
    if (hidden && !follows(hidden->value, hides)) add(*hidden);
    if (picks_boxes(*node)) add({node->input(0), {Kind::kSelection}});
  }
  return found;
}

Exposure::Exposure(Model& model) {
  std::unordered_map<Value, std::string> names;
  const auto expose = [&](Value value) {
    const auto [entry, is_new] =
        names.try_emplace(value, fmt::format("{}{}", kAddedPrefix, names.size()));
    if (is_new) {
      model.signature.outputs.push_back({entry->second, value.type()});
      model.graph.results.push_back(value);
    }
    return entry->second;
  };
  const size_t count = model.graph.results.size();
  for (size_t i = 0; i < count; ++i) {
    const Value y = model.graph.results[i];
    if (model.signature.outputs[i].is_state() || !y.type().is_tensor()) continue;
    Behind& behind = by_output_[model.signature.outputs[i].name];
    if (const std::optional<Decision> decision = decision_behind(y))
      behind.scores = expose(decision->scores);
    if (const std::optional<Decision> decision = decision_decoded_by(y))
      behind.scores = expose(decision->scores);
    for (const Hidden& hidden : hidden_behind(y))
      behind.dense.emplace_back(expose(hidden.value), hidden.form);
  }
  added_ = names.size();
  if (added_ > 0) tidy(model.graph);
}

void Exposure::withdraw(Model& model) const {
  model.signature.outputs.resize(model.signature.outputs.size() - added_);
  model.graph.results.resize(model.graph.results.size() - added_);
  if (added_ > 0) tidy(model.graph);
}

OutputValues Exposure::gather(const Arrays& results) const {
  const ByName<Array> by_name(results);
  OutputValues values;
  for (const Array& result : results) {
    if (added_ > 0 && result.name.starts_with(kAddedPrefix)) continue;
    OutputValue& value = values.emplace_back(OutputValue{result.name, result.tensor});
    const auto behind = by_output_.find(result.name);
    if (behind == by_output_.end()) continue;
    if (const Array* scores = by_name.find(behind->second.scores)) value.scores = scores->tensor;
    for (const auto& [name, form] : behind->second.dense) {
      if (const Array* dense = by_name.find(name))
        value.dense.push_back({form.kind, form.axis, dense->tensor});
    }
  }
  return values;
}

}  // namespace pippin
