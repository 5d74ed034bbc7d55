#include "ir/builder.h"

#include <algorithm>
#include <map>

#include "base/hash_map.h"
#include "base/interrupt.h"
#include "ir/folding.h"

namespace pippin {
namespace {

/// Expressions can double with each node, as around a U-Net's skip connections.
constexpr int64_t kMostComplexDim = 24;
constexpr size_t kDeepestRegion = 64;
/// Calls and loops within each other can make a small file stand for any number of nodes.
constexpr int64_t kMostNodes = 1 << 22;

Type with_simple_sizes(const Type& type) {
  if (!type.is_ranked() || type.is_static()) return type;
  Dims shape = type.shape();
  for (Dim& size : shape) {
    if (size.complexity() <= kMostComplexDim) continue;
    size = Dim::fresh(std::max<int64_t>(size.lowest(), 0), size.highest());
  }
  return type.with_shape(shape);
}

/// A node, as equal to any that must give the same results.
struct Computation {
  const Node* node;
  size_t hash;

  bool operator==(const Computation& other) const {
    return hash == other.hash && node->inputs == other.node->inputs && node->op == other.node->op;
  }
  struct Hash {
    size_t operator()(const Computation& computation) const { return mixed(computation.hash); }
  };
};

size_t hash_of(const Node& node) {
  size_t hash = node.op.hash();
  for (const Value input : node.inputs) hash = mixed(hash) + std::hash<Value>()(input);
  return hash;
}

std::optional<Tensor> as_tensor(const Contents& contents, const Type& type) {
  Ints elements;
  for (const std::optional<Dim>& element : contents) {
    if (!element || !element->is_static()) return std::nullopt;
    elements.push_back(element->value());
  }
  if (elements.empty()) return std::nullopt;
  return Tensor::of(to_ints(type.shape()), elements).cast(type.dtype());
}

void forget_builder(const Graph& graph) {
  for (const auto& parameter : graph.parameter_data) parameter->builder = nullptr;
  for (const auto& node : graph.nodes) {
    for (ValueData& result : node->results) result.builder = nullptr;
    for (const Graph& region : node->regions) forget_builder(region);
  }
}

}  // namespace

struct Builder::Scope {
  Graph graph;
  HashSet<Computation, Computation::Hash> computed;
  /// Nodes that became constants. Folding one again would give a second copy of large weights.
  HashMap<const Node*, std::pair<std::unique_ptr<Node>, Values>> folded;
  std::map<std::pair<int64_t, std::string>, Origin> origins;
  int64_t nodes_asked_for = 0;  ///< These two are used in the outermost scope alone.
  Wholes wholes;
};

Builder::Builder(const Folder* folder) : folder_(folder) {
  scopes_.push_back(std::make_unique<Scope>());
}

Builder::~Builder() = default;

Value Builder::parameter(Type type, std::string name) {
  auto data = std::make_unique<ValueData>(
      ValueData{.type = std::move(type), .builder = this, .name = std::move(name)});
  const Value value(data.get());
  scopes_.back()->graph.parameter_data.push_back(std::move(data));
  enrol(value);
  return value;
}

Value Builder::constant(const Constant& value) { return add(Const{value}); }

Values Builder::add_node(const Op& op, Values inputs, std::vector<Graph> regions) {
  refuse_unless(++scopes_.front()->nodes_asked_for <= kMostNodes,
                "the model unfolds into more than {} nodes", kMostNodes);
  check_for_interrupt();
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  auto node = std::make_unique<Node>(Node{op, std::move(inputs), std::move(regions), source_});
  const bool reusable = folder_ != nullptr && node->regions.empty() && !op.has(kImpure);
  const size_t hash = reusable ? hash_of(*node) : 0;
  if (Values known = reusable ? reuse(*node, hash) : Values(); !known.empty()) return known;
  Scope& scope = *scopes_.back();

  for (const Type& type : op.infer(*node)) {
    node->results.push_back({with_simple_sizes(type), this, node.get()});
  }
  require(!node->results.empty(), "has no outputs");
  if (folder_ != nullptr && !node->inputs.empty()) {
    if (Values folded = fold(*node, *folder_, scopes_.front()->wholes); !folded.empty()) {
      const Node* key = node.get();
      scope.computed.insert({key, hash});
      scope.folded.emplace(key, std::pair(std::move(node), folded));
      return folded;
    }
    ValueData& result = node->results.front();
    result.contents = derive_contents(*node, *folder_);
    if (const auto known = as_tensor(result.contents, result.type)) return {constant(*known)};
  }

  Values outputs = node->outputs();
  for (const Value output : outputs) enrol(output);
  if (reusable) scope.computed.insert({node.get(), hash});
  scope.graph.nodes.push_back(std::move(node));
  return outputs;
}

Values Builder::reuse(const Node& node, size_t hash) const {
  for (const auto& scope : scopes_) {
    const auto equal = scope->computed.find({&node, hash});
    if (equal == scope->computed.end()) continue;
    const auto folded = scope->folded.find(equal->node);
    return folded != scope->folded.end() ? folded->second.second : equal->node->outputs();
  }
  return {};
}

void Builder::enrol(Value value) {
  value.data().number = value_count_++;
  if (!value.type().is_ranked()) return;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const Dim::Atom* atom = value.dim(axis).as_atom();
    if (atom == nullptr || atom->kind != Dim::Atom::Kind::kSymbol) continue;
    scopes_.back()->origins.try_emplace({atom->id, atom->name}, Origin{value, axis});
  }
}

std::optional<Builder::Origin> Builder::origin_of(const Dim::Atom& symbol) const {
  for (const auto& scope : scopes_) {
    const auto found = scope->origins.find({symbol.id, symbol.name});
    if (found != scope->origins.end()) return found->second;
  }
  return std::nullopt;
}

Graph Builder::region(const Types& parameters, const std::function<Values(const Values&)>& body) {
  refuse_unless(scopes_.size() < kDeepestRegion, "control flow is nested more than {} deep",
                kDeepestRegion);
  const std::shared_ptr<const Source> outer_source = source_;
  const auto leave = [&] {
    Graph graph = std::move(scopes_.back()->graph);
    scopes_.pop_back();
    source_ = outer_source;
    return graph;
  };
  scopes_.push_back(std::make_unique<Scope>());
  try {
    for (const Type& type : parameters) parameter(type);
    Graph& graph = scopes_.back()->graph;
    graph.results = body(graph.parameters());
    for (const Value result : graph.results) require(result, "a result of a subgraph is missing");
  } catch (...) {
    leave();
    throw;
  }
  return leave();
}

Graph Builder::finish(Values results) {
  Graph graph = std::move(scopes_.front()->graph);
  graph.results = std::move(results);
  scopes_.front() = std::make_unique<Scope>();
  forget_builder(graph);
  return graph;
}

Builder& Value::builder() const {
  if (data().builder == nullptr) throw std::logic_error("a finished graph cannot be added to");
  return *data().builder;
}

}  // namespace pippin
