// Named steps, and the runner that takes a module through a list of them.
#pragma once

#include <utility>

#include "base/progress.h"
#include "ir/module.h"
#include "ops/opaque.h"

namespace pippin {

using Obstacles = std::vector<Obstacle>;

/// What a pass has to tell.
struct Diagnostics {
  Obstacles obstacles = {};
  Notices notices = {};

  void add(const Diagnostics& more) {
    obstacles.insert(obstacles.end(), more.obstacles.begin(), more.obstacles.end());
    notices.add(more.notices);
  }
};

struct Pass {
  std::string_view name;
  std::function<Diagnostics(Module&)> run;
  /// It runs even after a pass has met obstacles, so that the user hears of its own too.
  bool tolerant = false;
};

using Passes = std::vector<Pass>;

/// A pass that takes the functions one by one. `work` takes a Model or a Graph, and returns
/// Obstacles or nothing. The pass returns those, and the notices that the work left on the models.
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
            Diagnostics all;
            for (Model& model : module.functions) {
              if constexpr (std::is_same_v<decltype(on_model(model)), Obstacles>) {
                all.add({on_model(model)});
              } else {
                on_model(model);
              }
              all.notices.add(std::exchange(model.notices, {}));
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
Diagnostics run_passes(Module& module, const Passes& passes, const Trace& trace = {},
                       const Progress& progress = {});

}  // namespace pippin
