#include "compression/probing/stages.h"

#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/lists.h"
#include "base/parallel.h"
#include "ir/copier.h"
#include "ops/elementwise.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// The sizes of a value, where they follow from those of the graph's inputs.
std::optional<Dims> known_sizes(const Node& node, const Values& inputs) {
  if (node.as<ShapeOf>() == nullptr || !node.input(0).type().is_ranked()) return {};
  Builder b(nullptr);
  for (const Value input : inputs) b.parameter(input.type());
  const Dims& shape = node.input(0).shape();
  const auto is_known = [&](const Dim& size) { return is_in_scope(b, size); };
  return std::ranges::all_of(shape, is_known) ? std::optional(shape) : std::nullopt;
}

Values operands_of(const Node& node, const Values& inputs) {
  return known_sizes(node, inputs) ? Values() : dependencies(node);
}

bool holds_layer(const Node& node, const std::function<bool(const Node&)>& is_layer) {
  bool found = is_layer(node);
  for (const Graph& region : node.regions)
    for_each_node(region, [&](const Node& inner) { found = found || is_layer(inner); });
  return found;
}

double bytes_in_fp32(Value value) {
  constexpr int64_t kUsualSize = 128;
  if (!value.type().is_ranked()) return 0;
  double bytes = sizeof(float);
  for (const Dim& size : value.shape())
    bytes *= static_cast<double>(std::clamp(kUsualSize, size.lowest(), size.highest()));
  return bytes;
}

/// The first and the last layer after which a state is read or written.
struct Span {
  size_t first = std::numeric_limits<size_t>::max();
  size_t last = 0;

  void cover(size_t layer) {
    first = std::min(first, layer);
    last = std::max(last, layer);
  }
};

/// Builds nodes anew, in fp32 and with a change.
class FloatCopier : public Copier {
 public:
  FloatCopier(Builder& b, const Change& change) : Copier(b), change_(change) {}

 private:
  Values copy(const Node& old, const Values& inputs) override {
    if (const auto* op = old.as<Const>())
      return {builder().constant(op->value.cast(widened(op->value.dtype())))};
    const Op op = old.op.edited([](const FieldRef& field) {
      if (DType* const* dtype = std::get_if<DType*>(&field.target)) **dtype = widened(**dtype);
    });
    return builder().add_node(op, inputs);
  }

  Value stand_in(Value old, Value value) override {
    return change_.contains(old) ? change_.at(old)(value) : value;
  }

  const Change& change_;
};

}  // namespace

Stages::Stages(const Model& model, const Values& results,
               const std::function<bool(const Node&)>& is_layer)
    : graph_(model.graph) {
  const Values parameters = graph_.parameters();
  const int64_t states = std::ranges::count_if(model.signature.inputs, &Port::is_state);
  inputs_ = sublist(parameters, 0, std::ssize(parameters) - states);
  for (int64_t i = 1; i <= states; ++i)
    next_state_[parameters.end()[-i]] = graph_.results.end()[-i];
  cut(results, is_layer);
  link(results);
}

std::optional<size_t> Stages::stage_of(Value value) const {
  return stage_.contains(value) ? std::optional(stage_.at(value)) : std::nullopt;
}

/// Gives each value the last layer that it depends on, and then joins the layers of each state.
void Stages::cut(const Values& results, const std::function<bool(const Node&)>& is_layer) {
  std::vector<const Node*> layers;
  ValueMap<size_t> last_layer;
  ValueMap<Values> states_behind;
  std::unordered_map<Value, Span> spans;
  for (const auto& [state, next] : next_state_) states_behind[state] = {state};
  const auto states_of = [&](const Values& values) {
    std::unordered_set<Value> states;
    for (const Value value : values) {
      if (!states_behind.contains(value)) continue;
      states.insert(states_behind.at(value).begin(), states_behind.at(value).end());
    }
    return Values(states.begin(), states.end());
  };

  for (const auto& node : graph_.nodes) {
    order_.emplace(node.get(), order_.size());
    const Values operands = operands_of(*node, inputs_);
    std::optional<size_t> layer;
    for (const Value operand : operands) {
      if (last_layer.contains(operand)) layer = std::max(layer.value_or(0), last_layer.at(operand));
    }
    if (holds_layer(*node, is_layer)) {
      layer = layers.size();
      layers.push_back(node.get());
    }
    const Values states = states_of(operands);
    for (const Value output : node->outputs()) {
      if (layer) last_layer[output] = *layer;
      if (!layer && !states.empty()) states_behind[output] = states;
    }
    for (const Value state : layer ? states : Values()) spans[state].cover(layer.value_or(0));
  }
  for (const Value state : states_of(results)) spans[state].cover(layers.size() - 1);

  std::vector<size_t> reach(layers.size());
  for (auto& [state, span] : spans) {
    const Value next = next_state_.at(state);
    if (!last_layer.contains(next)) continue;
    span.cover(last_layer.at(next));
    reach[span.first] = std::max(reach[span.first], span.last);
  }
  std::vector<size_t> stage_of_layer;
  for (size_t layer = 0, joined = 0; layer < layers.size(); ++layer) {
    if (layer == 0 || layer > joined) stages_.emplace_back();
    joined = std::max(joined, reach[layer]);
    stages_.back().layers.push_back(layers[layer]);
    stage_of_layer.push_back(stages_.size() - 1);
  }
  if (stages_.empty()) stages_.emplace_back();
  for (const auto& node : graph_.nodes) {
    for (const Value output : node->outputs()) {
      if (last_layer.contains(output)) stage_[output] = stage_of_layer[last_layer.at(output)];
    }
  }
}

/// Finds the values that pass from one stage to another.
void Stages::link(const Values& results) {
  ValueMap<size_t> last_reader;
  const auto note_reader = [&](const Values& values, size_t stage) {
    for (const Value value : values) last_reader[value] = std::max(last_reader[value], stage);
  };
  std::vector<double> work(size() + 1);
  for (const auto& node : graph_.nodes) {
    const std::optional<size_t> stage = stage_of(node->output());
    if (!stage) continue;
    note_reader(dependencies(*node), *stage);
    work[*stage + 1] += multiply_adds(*node);
  }
  note_reader(results, size() - 1);
  for (const auto& node : graph_.nodes) {
    for (const Value value : node->outputs()) {
      const size_t own = stage_of(value).value_or(size());
      if (last_reader[value] <= own) continue;
      stages_[own].given.push_back(value);
      stages_[last_reader[value]].spent.push_back(value);
    }
  }

  std::partial_sum(work.begin(), work.end(), work.begin());
  double bytes = 0;
  for (const Value input : inputs_) bytes += bytes_in_fp32(input);
  for (size_t i = 0; i < size(); ++i) {
    stages_[i].work_before = work[i] / std::max(work.back(), 1.0);
    for (const Value value : stages_[i].given) bytes += bytes_in_fp32(value);
    for (const Value value : stages_[i].spent) bytes -= bytes_in_fp32(value);
    widest_frame_ = std::max(widest_frame_, bytes);
  }
}

StageRunner::StageRunner(const Stages& stages, size_t stage, const Values& wanted,
                         const Change& change)
    : taken_(stages.inputs()) {
  std::map<size_t, const Node*> nodes;
  std::unordered_set<Value> seen(taken_.begin(), taken_.end());
  Values next_states;
  for (Values open = wanted; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    if (!value || !seen.insert(value).second) continue;
    if (stages.next_state_.contains(value)) {
      states_.push_back(value);
      open.push_back(next_states.emplace_back(stages.next_state_.at(value)));
    } else if (stages.stage_of(value).value_or(stage) < stage) {
      taken_.push_back(value);
    } else if (nodes.emplace(stages.order_.at(value.producer()), value.producer()).second) {
      open = chain(std::move(open), operands_of(*value.producer(), stages.inputs()));
    }
  }

  Builder b(folder());
  FloatCopier copier(b, change);
  for (const Value old : chain(taken_, states_)) {
    const Type& type = old.type();
    copier.bind({old},
                {b.parameter(type.is_tensor() ? type.with_dtype(widened(type.dtype())) : type)});
  }
  for (const auto& [order, node] : nodes) {
    if (const std::optional<Dims> dims = known_sizes(*node, stages.inputs())) {
      copier.bind(node->outputs(), {cast(sizes(b, *dims), node->output().dtype())});
    } else {
      copier.add(*node);
    }
  }
  Graph graph = b.finish(copier.counterparts(chain(next_states, wanted)));
  tidy(graph);
  executor_.emplace(graph).keep_weights();
}

std::vector<Data> StageRunner::run(const Sequence& frames) const {
  Data state;
  for (const Value value : states_)
    state.emplace_back(Tensor::zeros(widened(value.dtype()), to_ints(value.shape())));
  std::vector<Data> wanted;
  for (const Frame& frame : frames) {
    Data inputs;
    for (const Value value : taken_) inputs.push_back(frame.at(value));
    inputs = chain(std::move(inputs), std::exchange(state, {}));
    const Data results = executor_.value().run(std::move(inputs), {.fixes_draws = true});
    state = sublist(results, 0, std::ssize(states_));
    wanted.push_back(sublist(results, std::ssize(states_)));
  }
  return wanted;
}

void advance(std::vector<Sequence>& sequences, const Stages::Stage& stage,
             const StageRunner& runner) {
  for_each_sequence(sequences, [&](size_t index) {
    Sequence& frames = sequences[index];
    const std::vector<Data> given = runner.run(frames);
    for (size_t i = 0; i < frames.size(); ++i) {
      for (const Value value : stage.spent) frames[i].erase(value);
      for (size_t k = 0; k < stage.given.size(); ++k) frames[i][stage.given[k]] = given[i][k];
    }
  });
}

void for_each_sequence(const std::vector<Sequence>& sequences,
                       const std::function<void(size_t)>& work) {
  // With too few to share out, the cores share each one's work instead.
  const int64_t cost = std::ssize(sequences) < free_threads() ? 1 : int64_t{1} << 30;
  parallel_for(std::ssize(sequences), cost, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) work(i);
  });
}

}  // namespace pippin
