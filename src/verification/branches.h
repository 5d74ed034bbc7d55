#pragma once

#include <map>

#include "ir/graph.h"

namespace pippin {

/// Tells which of the branches that hold layers no run has taken.
class Branches {
 public:
  static bool are_in(const Graph& graph);

  /// For each graph that is about to run. Branches are known by their nodes in the source.
  void note(const Graph& graph);
  void see(const Node& node);

  /// Such as "the second branch of If 'choice'".
  std::vector<std::string> untaken() const;

 private:
  std::map<std::string, bool> is_taken_;
  std::map<std::string, std::string> branch_of_node_;
};

}  // namespace pippin
