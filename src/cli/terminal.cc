#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/format.h"

namespace pippin::cli {
namespace {

using namespace std::chrono_literals;

volatile std::sig_atomic_t received_signal = 0;

/// A second signal ends the process at once.
void note_signal(int signal) {
  received_signal = signal;
  std::signal(signal, SIG_DFL);
}

}  // namespace

ProgressBar::ProgressBar()
    : on_terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() + 300ms) {
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the size limit then fails like one to a full disk.
}

void ProgressBar::report(std::string_view stage, double done) {
  constexpr int kWidth = 30;
  if (received_signal != 0) throw Interrupted{received_signal};
  if (!on_terminal_ || std::chrono::steady_clock::now() < next_draw_) return;
  next_draw_ = std::chrono::steady_clock::now() + 50ms;
  const auto filled = static_cast<size_t>(std::clamp(done, 0.0, 1.0) * kWidth);
  fmt::print(stderr, "\r\033[K{} [{:<{}}] {:3.0f}%", stage, std::string(filled, '#'), kWidth,
             done * 100);
  drawn_ = true;
}

void ProgressBar::clear() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

}  // namespace pippin::cli
