// Named steps, and the runner that takes a module through a list of them.
#pragma once

#include "base/progress.h"
#include "ir/module.h"
#include "ops/opaque.h"

namespace pippin {

using Obstacles = std::vector<Obstacle>;

struct Pass {
  std::string_view name;
  std::function<Obstacles(Module&)> run;
  /// It runs even after a pass has met obstacles, so that the user hears of its own too.
  bool tolerant = false;
};

using Passes = std::vector<Pass>;

/// A pass that takes the functions one by one. `work` takes a Model or a Graph, and returns
/// Obstacles or nothing.
template <class Work>
Pass each_function(std::string_view name, Work work) {
  const auto on_model = [work](Model& model) {
    if constexpr (std::is_invocable_v<Work, Model&>) {
      return work(model);
    } else {
      return work(model.graph);
    }
  };
  return {name, [on_model](Module& module) {
            Obstacles all;
            for (Model& model : module.functions) {
              if constexpr (std::is_same_v<decltype(on_model(model)), Obstacles>) {
                for (Obstacle& obstacle : on_model(model)) all.push_back(std::move(obstacle));
              } else {
                on_model(model);
              }
            }
            return all;
          }};
}

inline Pass tolerant(Pass pass) {
  pass.tolerant = true;
  return pass;
}

/// What the runner tells, on standard error, and where it stops.
struct Trace {
  std::vector<std::string> print_after = {};  ///< Names of passes, or "all".
  std::string stop_after = {};
  bool timings = false;
};

/// Fails on a name in `trace` that no pass has. With $PIPPIN_CHECK_PASSES set, as in the tests, it
/// checks the module after each pass.
Obstacles run_passes(Module& module, const Passes& passes, const Trace& trace = {},
                     const Progress& progress = {});

}  // namespace pippin
