#include "delegate/partition.h"

#include <set>

#include "base/lists.h"
#include "delegate/backend.h"
#include "ops/opaque.h"

namespace pippin::delegate {
namespace {

struct Partition {
  Ints nodes;
  Ints outputs;
};

/// TFLite sizes a kernel's outputs before it runs.
void require_complete(const Model& model) {
  const std::vector<Obstacle> obstacles = opaque_nodes(model.graph);
  if (!obstacles.empty()) refuse("{}", obstacles.front().reason);
  for (const Port& output : model.signature.outputs) {
    refuse_unless(output.type.is_static(), "the size of a result depends on the data");
  }
}

/// Core ML computes in 32 bits at most, and a partition's edges are exact only for what fits.
void require_exact_types(const HostGraph& graph, const tflite::OperatorView& op) {
  for (const int64_t tensor : chain(op.inputs, op.outputs)) {
    if (tensor < 0 || graph.is_weight(tensor)) continue;
    const DType dtype = graph.tensor(tensor).dtype;
    const bool holds_positions = op.name == "ARG_MAX" || op.name == "ARG_MIN";
    refuse_unless(holds_all_of(DType::kFloat32, dtype) || dtype == DType::kInt32 ||
                      dtype == DType::kBool ||
                      (holds_positions && dtype == DType::kInt64 && contains(op.outputs, tensor)),
                  "Core ML has no {}", dtype);
  }
}

class Partitioner {
 public:
  /// With `follows_sizes`, numbers that are computed from shapes count as constants. That holds
  /// only if they end up in the partition of their readers.
  Partitioner(c::Context& context, const HostGraph& graph, const Settings& settings,
              bool follows_sizes)
      : context_(context), graph_(graph), settings_(settings), follows_sizes_(follows_sizes) {
    std::set<int64_t> supported;
    for (const int64_t node : graph.plan()) {
      if (!graph.makes_weights(node) && is_supported(node)) supported.insert(node);
    }
    // Left outside, the nodes that make weights would cut off those that need none.
    partitions_ = preview(with_weight_nodes(supported));
    for (Partition& partition : partitions_) {
      std::erase_if(partition.nodes, [&](int64_t node) { return graph.makes_weights(node); });
      std::erase_if(partition.outputs, [&](int64_t tensor) { return graph.is_weight(tensor); });
    }
    std::erase_if(partitions_, [&](const Partition& partition) { return !converts(partition); });
    keep_the_largest();
  }

  /// Whether each partition can be built from its own nodes alone.
  bool is_sound() const {
    std::map<int64_t, InputSetting> shapes;
    for (const auto& [tensor, setting] : known_) shapes[tensor].type = setting.type;
    try {
      for (const Partition& partition : partitions_) {
        if (partition.outputs.empty()) continue;
        require_complete(graph_.import(partition.nodes, partition.outputs, shapes).model);
      }
    } catch (const Error&) {
      return false;
    }
    return true;
  }

  Ints nodes() const {
    std::set<int64_t> chosen;
    for (const Partition& partition : partitions_)
      chosen.insert(partition.nodes.begin(), partition.nodes.end());
    const Ints all = with_weight_nodes(chosen);
    // Nodes that make weights are not worth a partition of their own.
    return preview(all).size() <= partitions_.size() ? all : Ints(chosen.begin(), chosen.end());
  }

  const std::vector<std::string>& refusals() const { return refusals_; }

 private:
  bool is_supported(int64_t node) {
    const tflite::OperatorView& op = graph_.node(node);
    try {
      refuse_unless(!calls_subgraphs(op), "other subgraphs are out of a delegate's sight");
      const tflite::OptionsLayout* layout = tflite::options_layout(op.name);
      refuse_unless(layout == nullptr || !layout->is_in_second_union(),
                    "a delegate cannot read its options");
      Model model = graph_.import({node}, op.outputs, known_).model;
      require_complete(model);
      const bool computes = note_results(op, model);
      require_exact_types(graph_, op);
      if (computes) check_convertible(std::move(model), settings_);
      return true;
    } catch (const Error& error) {
      refusals_.push_back(
          fmt::format("node {} ({}) stays with TFLite: {}", node, op.name, error.what()));
      return false;
    }
  }

  /// Nodes that each convert may still not do so together, as where a network has no layout for
  /// all.
  bool converts(const Partition& partition) {
    if (partition.nodes.size() < 2 || partition.outputs.empty()) return true;
    try {
      check_convertible(graph_.import(partition.nodes, partition.outputs, known_).model, settings_);
      return true;
    } catch (const Error& error) {
      refusals_.push_back(
          fmt::format("nodes {} stay with TFLite: {}", partition.nodes, error.what()));
      return false;
    }
  }

  static bool calls_subgraphs(const tflite::OperatorView& op) {
    constexpr std::string_view kCallers[] = {"CALL_ONCE", "IF", "STABLEHLO_COMPOSITE", "WHILE"};
    return std::find(std::begin(kCallers), std::end(kCallers), op.name) != std::end(kCallers);
  }

  /// The interpreter has not yet worked out the shapes. Returns whether any result is no constant.
  bool note_results(const tflite::OperatorView& op, const Model& model) {
    bool computes = false;
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      const Value result = model.graph.results[i];
      InputSetting& setting = known_[op.outputs[i]] = {result.type()};
      const bool holds_sizes = result.constant() != nullptr && is_integer(result.dtype());
      if (follows_sizes_ && holds_sizes) setting.value = result.constant()->load();
      computes = computes || result.constant() == nullptr;
    }
    return computes;
  }

  std::vector<Partition> preview(const Ints& nodes) const {
    c::DelegateParams* found = nullptr;
    int count = 0;
    const c::Status status =
        context_.preview_partitioning(&context_, to_array(nodes).get(), &found, &count);
    require(status == c::Status::kOk, "TFLite could not partition the graph");
    std::vector<Partition> partitions;
    for (const c::DelegateParams& partition : std::span(found, count)) {
      partitions.push_back({from_array(partition.nodes), from_array(partition.output_tensors)});
    }
    return partitions;
  }

  void keep_the_largest() {
    std::erase_if(partitions_, [&](const Partition& partition) {
      return std::ssize(partition.nodes) < std::max<int64_t>(settings_.min_nodes_per_partition, 1);
    });
    std::stable_sort(
        partitions_.begin(), partitions_.end(),
        [](const Partition& a, const Partition& b) { return a.nodes.size() > b.nodes.size(); });
    const int64_t most = settings_.max_delegated_partitions;
    if (most > 0 && std::ssize(partitions_) > most) partitions_.resize(most);
  }

  /// The chosen nodes, and those that make weights for them and for no other.
  Ints with_weight_nodes(const std::set<int64_t>& chosen) const {
    std::set<int64_t> read_inside;
    std::set<int64_t> read_outside;
    Ints nodes(chosen.begin(), chosen.end());
    for (auto node = graph_.plan().rbegin(); node != graph_.plan().rend(); ++node) {
      const tflite::OperatorView& op = graph_.node(*node);
      const bool joins = graph_.makes_weights(*node) && read_inside.contains(op.outputs[0]) &&
                         !read_outside.contains(op.outputs[0]);
      if (joins) nodes.push_back(*node);
      (joins || chosen.contains(*node) ? read_inside : read_outside)
          .insert(op.inputs.begin(), op.inputs.end());
    }
    return sorted(nodes);
  }

  c::Context& context_;
  const HostGraph& graph_;
  const Settings& settings_;
  bool follows_sizes_;
  std::map<int64_t, InputSetting> known_;
  std::vector<Partition> partitions_;
  std::vector<std::string> refusals_;
};

Ints reported(const Partitioner& partitioner, const HostGraph& graph, const Settings& settings) {
  Ints nodes = partitioner.nodes();
  if (!settings.verbose) return nodes;
  for (const std::string& line : partitioner.refusals()) fmt::print(stderr, "pippin: {}\n", line);
  fmt::print(stderr, "pippin: {} of {} nodes go to Core ML\n", nodes.size(), graph.plan().size());
  return nodes;
}

}  // namespace

Ints choose_nodes(c::Context& context, const HostGraph& graph, const Settings& settings) {
  const Partitioner hopeful(context, graph, settings, /*follows_sizes=*/true);
  if (hopeful.is_sound()) return reported(hopeful, graph, settings);
  return reported(Partitioner(context, graph, settings, /*follows_sizes=*/false), graph, settings);
}

}  // namespace pippin::delegate
