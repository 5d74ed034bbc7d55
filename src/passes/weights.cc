#include "passes/weights.h"

#include <cstring>
#include <unordered_map>

#include "base/hash_map.h"
#include "base/pages.h"
#include "ir/rewriter.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "runtime/evaluate.h"

namespace pippin {

namespace {

/// Below this, the scales and the further op would eat the gain.
constexpr int64_t kFewestElements = 2048;

/// The pages of a mapped file are given back after so many bytes.
constexpr size_t kComparedBytes = 1 << 20;

/// Reads each once, and no further than the first difference. `loaded` may be copied whole, and
/// `streamed` is not, so that is the one to have a pending transpose.
bool have_same_elements(const Constant& loaded, const Constant& streamed) {
  if (loaded.dtype() != streamed.dtype() || loaded.shape() != streamed.shape()) return false;
  if (loaded == streamed) return true;
  struct Difference : std::exception {};
  const Tensor whole = loaded.load();
  Bytes rest = whole.bytes();
  try {
    streamed.stream([&](Bytes piece) {
      while (!piece.empty()) {
        const size_t count = std::min(piece.size(), kComparedBytes);
        if (std::memcmp(piece.data(), rest.data(), count) != 0) throw Difference();
        release_if_mapped(rest.first(count));
        rest = rest.subspan(count);
        piece = piece.subspan(count);
      }
    });
  } catch (const Difference&) {
    return false;
  }
  return true;
}

/// Finds the first constant that holds given numbers.
class Originals {
 public:
  /// Those that several functions have already need no search.
  explicit Originals(const Module& module) {
    HashMap<Constant, const Model*> owners;
    for (const Model& model : module.functions) {
      for_each_node(model.graph, [&](const Node& node) {
        const Constant* constant = node.output().constant();
        if (constant != nullptr && owners.try_emplace(*constant, &model).first->second != &model)
          originals_[*constant] = *constant;
      });
    }
  }

  Constant of(const Constant& constant) {
    if (const auto known = originals_.find(constant); known != originals_.end())
      return known->second;
    std::vector<Constant>& alike = by_hash_[constant.fingerprint()];
    const auto is_equal = [&](const Constant& other) {
      return have_same_elements(other, constant);
    };
    const auto equal = std::ranges::find_if(alike, is_equal);
    return originals_[constant] = equal != alike.end() ? *equal : alike.emplace_back(constant);
  }

 private:
  HashMap<Constant, Constant> originals_;
  std::unordered_map<size_t, std::vector<Constant>> by_hash_;
};

}  // namespace

Pass share_weights_pass() {
  return {"share-weights", [](Module& module) {
            if (module.functions.size() == 1) return Diagnostics();
            Originals originals(module);
            const auto share = [&](const Node& node) -> Values {
              const auto* op = node.as<Const>();
              return op != nullptr ? Values{node.builder().constant(originals.of(op->value))}
                                   : Values();
            };
            for (Model& model : module.functions) apply_rule(model.graph, folder(), share);
            return Diagnostics();
          }};
}

const Constant* large_weights(const Node& node) {
  const std::optional<size_t> index = node.facts().weights;
  const Constant* weights = index ? node.input(*index).constant() : nullptr;
  const bool suits =
      weights != nullptr && is_float(weights->dtype()) && weights->shape().size() >= 2;
  return suits && weights->size() >= kFewestElements ? weights : nullptr;
}

Values with_weights(const Node& node, Value weights) {
  Values inputs = node.inputs;
  inputs[node.facts().weights.value()] = weights;
  return node.builder().add_node(node.op, inputs);
}

bool WeightTies::are_same(const Constant& table, const Constant& weights) {
  if (table.shape() != weights.shape()) return false;
  for (const Comparison& known : comparisons_) {
    if (known.table == table && known.weights == weights) return known.are_same;
  }
  comparisons_.push_back({table, weights, have_same_elements(table, weights)});
  return comparisons_.back().are_same;
}

void WeightTies::tie(Graph& graph) {
  std::vector<Constant> tables;
  bool may_tie = false;
  const auto has_twin_shape = [&](const Constant& weights) {
    return std::any_of(tables.begin(), tables.end(), [&](const Constant& table) {
      return table.shape() == weights.shape() && table != weights;
    });
  };
  for_each_node(graph, [&](const Node& node) {
    const Constant* weights = large_weights(node);
    if (weights != nullptr && node.as<Gather>() != nullptr) tables.push_back(*weights);
    may_tie =
        may_tie || (weights != nullptr && node.as<Linear>() != nullptr && has_twin_shape(*weights));
  });
  if (!may_tie) return;
  apply_rule(graph, folder(), [&](const Node& node) -> Values {
    const Constant* weights = node.as<Linear>() != nullptr ? large_weights(node) : nullptr;
    if (weights == nullptr) return {};
    for (const Constant& table : tables) {
      if (are_same(table, *weights)) return with_weights(node, node.builder().constant(table));
    }
    return {};
  });
}

}  // namespace pippin
