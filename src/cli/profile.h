#pragma once

#include <map>

#include "cli/flags.h"
#include "engines/engine.h"

namespace pippin::cli {

/// `run --repeat` and `run --profile`.
class Profile {
 public:
  void add_flags(Flags& flags);
  /// The hooks refer to this object.
  void watch(RunHooks& hooks);
  /// Runs the model as often as was asked, and tells the times. Empty if none were asked for.
  std::string measure(Engine& engine, const Arrays& inputs);

 private:
  struct Total {
    double seconds = 0;
    int64_t calls = 0;
  };

  std::optional<int64_t> repeats_;
  bool by_op_ = false;
  std::map<std::string, Total> totals_;
};

}  // namespace pippin::cli
