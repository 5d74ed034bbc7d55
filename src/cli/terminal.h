#pragma once

#include <chrono>
#include <string_view>

#include "base/progress.h"

namespace pippin::cli {

/// Thrown from progress reports after Ctrl-C, so that the work unwinds and removes what it staged.
struct Interrupted {
  int signal;
};

/// Draws a bar on standard error, if that is a terminal and the work has taken a while.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  Progress reporter() {
    return [this](std::string_view stage, double done) { report(stage, done); };
  }
  void clear();

 private:
  void report(std::string_view stage, double done);

  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace pippin::cli
