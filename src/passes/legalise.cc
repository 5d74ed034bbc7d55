#include "passes/legalise.h"

#include <algorithm>
#include <map>

#include "passes/simplify.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// Each round lowers by one step. The longest real chain is far shorter.
constexpr int kMostRounds = 32;

bool has_unknown_type(const Node& node) {
  const auto is_unknown = [](Value value) {
    return value && (value.type().kind() == Type::Kind::kUnknown ||
                     (value.type().is_tensor() && !value.type().is_ranked()));
  };
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (is_unknown(node.output(i))) return true;
  }
  return std::ranges::any_of(node.inputs, is_unknown);
}

class Legaliser {
 public:
  explicit Legaliser(const Target& target) : target_(target) {}

  bool takes(const Graph& graph) const { return objections(graph).empty(); }

  std::vector<Obstacle> run(Graph& graph) {
    if (takes(graph)) return {};
    const auto step = [this](const Node& node) { return lower(node); };
    for (int round = 0; round < kMostRounds; ++round) {
      if (!apply_rule(graph, folder(), step) || takes(graph)) break;
    }
    for (int round = 0; lowered_ && round < kMostRounds && apply_rule(graph, folder(), simplify);
         ++round) {
    }
    return objections(graph);
  }

 private:
  Legality check(const Node& node) const {
    if (node.as<Opaque>() != nullptr) return Objection{node.as<Opaque>()->reason};
    if (has_unknown_type(node))
      return Objection{std::string(kUnknownRank), [](const Node&) { return Values(); }};
    return target_.check(node);
  }

  Values lower(const Node& node) {
    if (Values simpler = simplify(node); !simpler.empty()) return simpler;
    const Legality verdict = check(node);
    if (!verdict) return {};
    lowered_ = true;
    try {
      return verdict->remedy ? verdict->remedy(node) : node.op.decompose(node);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kUnsupported) throw;
      failed_remedies_[{node.source.get(), verdict->reason}] = error.what();
      return {};
    }
  }

  std::vector<Obstacle> objections(const Graph& graph) const {
    std::vector<Obstacle> found;
    bool has_opaque = false;
    for_each_node(graph, [&](const Node& node) {
      has_opaque = has_opaque || node.as<Opaque>() != nullptr;
      const Legality verdict = check(node);
      // Types that an unreadable node left unknown are not a further obstacle.
      if (!verdict || (has_opaque && !found.empty() &&
                       (verdict->reason.empty() || verdict->reason == kUnknownRank)))
        return;
      const auto failure = failed_remedies_.find({node.source.get(), verdict->reason});
      const std::string also =
          failure != failed_remedies_.end() ? ", and the way around it " + failure->second : "";
      found.push_back(Obstacle::at(
          node, verdict->reason.empty() ? std::string(kUnknownRank) : verdict->reason + also));
    });
    return found;
  }

  static constexpr std::string_view kUnknownRank = "the rank of a tensor is known only at run time";

  const Target& target_;
  bool lowered_ = false;
  std::map<std::pair<const Source*, std::string>, std::string> failed_remedies_;
};

}  // namespace

bool is_legal(const Graph& graph, const Target& target) { return Legaliser(target).takes(graph); }

std::vector<Obstacle> legalise(Graph& graph, const Target& target) {
  return Legaliser(target).run(graph);
}

}  // namespace pippin
