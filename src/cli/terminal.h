#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/progress.h"

namespace pippin::cli {

/// Thrown from progress reports after Ctrl-C, so that the work unwinds and removes what it staged.
struct Interrupted {
  int signal;
};

/// Writes a result to standard output. Fails if it cannot.
void answer(const std::string& text);
/// Writes to standard error, as far as that works.
void tell(const std::string& text);

/// For a lack of memory, and for a mapped file that is cut short.
void turn_faults_into_messages();

/// Tells of work that has taken a while, on standard error: as a bar on a terminal, and elsewhere
/// as a line now and then.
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
  /// Empty until the stage has run long enough to tell.
  std::string time_left() const;

  bool on_terminal_;
  bool drawn_ = false;
  std::string stage_;
  double done_ = 0;
  std::chrono::steady_clock::time_point stage_start_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace pippin::cli
