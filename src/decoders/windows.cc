#include "decoders/windows.h"

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "decoders/caches.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/opaque.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"

namespace pippin {
namespace {

enum AttentionInput : uint8_t { kQueries, kKeys, kValues, kMask };

/// A copy in which the mask of each attention alone says what it sees.
Graph with_masked_attention(const Graph& graph) {
  Graph copy = Rewriter(folder()).run(graph);
  apply_rule(copy, folder(), [](const Node& node) {
    const auto* op = node.as<Attention>();
    return op != nullptr && (op->causal || op->has_window()) ? with_reach_in_mask(node) : Values();
  });
  return copy;
}

/// The caches of a function, which have their positions along the last axis but one.
class UpdatedCaches {
 public:
  UpdatedCaches(const Graph& graph, const Signature& signature) {
    const Values parameters = graph.parameters();
    for (size_t i = without_state(signature.inputs).size(); i < parameters.size(); ++i) {
      const Value next = graph.results[state_output_of(signature, i)];
      if (next.produced_by<SliceUpdate>() != nullptr && next.operand(0) == parameters[i] &&
          next.rank() >= 3 && next.operand(1).dim(-2) != next.dim(-2))
        names_[next] = signature.inputs[i].name;
    }
  }

  /// The cache that x is after its update, in any element type. Empty if it is none.
  std::string name_of(Value x) const {
    while (x && x.produced_by<Cast>() != nullptr) x = x.operand(0);
    return x && names_.contains(x) ? names_.at(x) : "";
  }

  bool are_attended_by(const Node& node) const {
    const Value mask = node.input(kMask);
    return node.as<Attention>() != nullptr && !name_of(node.input(kKeys)).empty() &&
           !name_of(node.input(kValues)).empty() && mask && mask.rank() > 0 &&
           mask.dim(-1) == node.input(kKeys).dim(-2);
  }

 private:
  ValueMap<std::string> names_;
};

/// How far back any query of a chunk at `past` sees. The mask has a row for each, or one for all.
int64_t reach_in(const Tensor& mask, int64_t past, int64_t chunk) {
  constexpr float kHidingMargin = 9000;  // Exporters hide a key with -10000 at the least.
  const float margin = mask.dtype() == DType::kBool ? 1 : kHidingMargin;
  const std::vector<float> biases = mask.to_vector<float>();
  const int64_t keys = mask.shape().back();
  const bool has_rows = mask.rank() > 1 && mask.dim(mask.rank() - 2) == chunk;
  int64_t reach = 0;
  for (int64_t row = 0; row < mask.size() / keys; ++row) {
    const auto line = std::span(biases).subspan(row * keys, keys);
    const float hidden = std::ranges::max(line) - margin;
    const auto oldest = std::ranges::find_if(line, [&](float bias) { return bias > hidden; });
    const int64_t query = past + (has_rows ? row % chunk : chunk - 1);
    reach = std::max<int64_t>(reach, oldest != line.end() ? query - (oldest - line.begin()) : keys);
  }
  return reach;
}

/// Of each mask, or at least `limit`. The graph loses all but them.
Ints measure_reaches(Graph& graph, const Values& masks, size_t past_input, int64_t chunk,
                     int64_t limit) {
  const int64_t capacity = masks.front().dim(-1).value();
  graph.results = masks;
  tidy(graph);
  const Value past = graph.parameters()[past_input];
  std::erase_if(graph.parameter_data,
                [&](const auto& data) { return data.get() != &past.data() && data->uses == 0; });
  if (graph.parameter_data.size() > 1 || !opaque_nodes(graph).empty())
    return Ints(masks.size(), limit);

  const Executor executor(graph);
  Ints reaches(masks.size());
  for (int64_t end = capacity; end > 0 && std::ranges::min(reaches) < limit; end -= chunk) {
    const int64_t first = std::max<int64_t>(end - chunk, 0);
    const Data found = executor.run({Tensor::vector(Ints{first}).cast(past.dtype())});
    for (size_t i = 0; i < masks.size(); ++i)
      reaches[i] = std::max(reaches[i], reach_in(found[i].tensor, first, chunk));
  }
  return reaches;
}

class CacheShortener : public Rewriter {
 public:
  CacheShortener(Model& model, const Reaches& reaches)
      : Rewriter(folder()),
        model_(model),
        reaches_(reaches),
        caches_(model.graph, model.signature) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    Port& port = model_.signature.inputs[index];
    if (reaches_.contains(port.name)) {
      Dims shape = old.shape();
      shape[shape.size() - 2] = reaches_.at(port.name);
      port.type = old.type().with_shape(shape);
      model_.signature.outputs[state_output_of(model_.signature, index)].type = port.type;
      return builder().parameter(port.type, old.data().name);
    }
    const Value given = Rewriter::visit_parameter(index, old);
    if (port.means(Meaning::kPastLength)) past_ = cast(given, DType::kInt64);
    return given;
  }

  Values visit(const Node& old, const Values& inputs) override {
    if (old.as<SliceUpdate>() != nullptr && reaches_.contains(caches_.name_of(old.output())))
      return {concat({inputs[0], inputs[1]}, -2)};
    if (!caches_.are_attended_by(old) || !reaches_.contains(caches_.name_of(old.input(kKeys))))
      return copy(old, inputs);
    const int64_t reach = reaches_.at(caches_.name_of(old.input(kKeys)));
    const Value positions = past_ - reach + arange(builder(), inputs[kKeys].dim(-2));
    const Value own = gather_in_range(inputs[kMask], maximum(positions, 0), -1);
    Values shortened = inputs;
    shortened[kMask] = hide_keys(own, greater_equal(positions, 0));
    return copy(old, shortened);
  }

  Value visit_result(size_t index, Value value) override {
    const std::string name = caches_.name_of(model_.graph.results[index]);
    if (!reaches_.contains(name)) return value;
    return slice(value, -2, value.dim(-2) - reaches_.at(name), value.dim(-2));
  }

  Model& model_;
  const Reaches& reaches_;
  UpdatedCaches caches_;
  Value past_;
};

}  // namespace

Reaches find_windows(const Model& model, int64_t chunk, int64_t limit) {
  Graph graph = with_masked_attention(model.graph);
  const UpdatedCaches caches(graph, model.signature);
  struct Reader {
    std::string keys;
    std::string values;
    Value mask;
  };
  std::vector<Reader> readers;
  std::set<std::string> read_otherwise;
  Values masks;
  for (const auto& node : graph.nodes) {
    if (caches.are_attended_by(*node)) {
      const Value mask = node->input(kMask);
      readers.push_back(
          {caches.name_of(node->input(kKeys)), caches.name_of(node->input(kValues)), mask});
      if (!contains(masks, mask)) masks.push_back(mask);
    } else if (node->as<Cast>() == nullptr) {
      for (const Value input : dependencies(*node)) read_otherwise.insert(caches.name_of(input));
    }
  }
  for (size_t i = 0; i < without_state(model.signature.outputs).size(); ++i)
    read_otherwise.insert(caches.name_of(graph.results[i]));
  if (masks.empty()) return {};

  const std::vector<Port>& inputs = model.signature.inputs;
  const Ints measured =
      measure_reaches(graph, masks, past_length_input(inputs) - inputs.data(), chunk, limit);
  Reaches reaches;
  for (const auto& [keys, values, mask] : readers) {
    const bool stays_whole = read_otherwise.contains(keys) || read_otherwise.contains(values);
    const int64_t own =
        stays_whole ? limit : measured[std::ranges::find(masks, mask) - masks.begin()];
    for (const std::string& name : {keys, values})
      reaches[name] = std::max<int64_t>({reaches[name], own, 1});
  }
  const auto is_uneven = [&](const Reader& reader) {
    return reaches.at(reader.keys) != reaches.at(reader.values);
  };
  if (std::ranges::any_of(readers, is_uneven)) return {};
  std::erase_if(reaches, [&](const auto& entry) { return entry.second >= limit; });
  return reaches;
}

void shorten_caches(Model& model, const Reaches& reaches) {
  if (reaches.empty()) return;
  model.graph = with_masked_attention(model.graph);
  model.graph = CacheShortener(model, reaches).run(model.graph);
}

}  // namespace pippin
