#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/words.h"

namespace pippin::cli {
namespace {

using namespace std::chrono_literals;

volatile std::sig_atomic_t received_signal = 0;

/// A second signal ends the process at once.
void note_signal(int signal) {
  received_signal = signal;
  std::signal(signal, SIG_DFL);
}

void stop_if_signalled() {
  if (received_signal != 0) throw Interrupted{received_signal};
}

void end_at_lost_file(int /*signal*/) {
  constexpr std::string_view kMessage =
      "pippin: a model's file was cut short while it was being read\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(2);
}

}  // namespace

void answer(const std::string& text) {
  const bool is_whole =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!is_whole) fail("cannot write to standard output: {}", std::strerror(errno));
}

void tell(const std::string& text) { std::fputs(printable(text).c_str(), stderr); }

void turn_faults_into_messages() {
  std::set_new_handler([] { throw std::bad_alloc(); });  // Without one, mimalloc aborts.
  std::signal(SIGBUS, end_at_lost_file);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the size limit then fails like one to a full disk.
}

ProgressBar::ProgressBar()
    : on_terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() + (on_terminal_ ? 300ms : 5000ms)) {
  set_interrupt_check(stop_if_signalled);
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
  if (std::signal(SIGHUP, note_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // As under nohup.
}

std::string ProgressBar::time_left() const {
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - stage_start_;
  if (spent < 3s || done_ < 0.03) return {};
  const double seconds = spent.count() * (1 - done_) / done_;
  return seconds < 90 ? fmt::format(", about {:.0f} s left", seconds)
                      : fmt::format(", about {:.0f} min left", seconds / 60);
}

void ProgressBar::report(std::string_view stage, double done) {
  constexpr int kWidth = 30;
  stop_if_signalled();
  const auto now = std::chrono::steady_clock::now();
  done = std::clamp(done, 0.0, 1.0);
  if (stage != stage_ || done < done_) stage_start_ = now;
  stage_ = stage;
  done_ = done;
  if (now < next_draw_) return;
  next_draw_ = now + (on_terminal_ ? 50ms : 10000ms);
  if (!on_terminal_) return tell(fmt::format("{}: {:.0f}%{}\n", stage, done * 100, time_left()));
  const std::string filled(static_cast<size_t>(done * kWidth), '#');
  const std::string line =
      fmt::format("\r\033[K{} [{:<{}}] {:3.0f}%{}", stage, filled, kWidth, done * 100, time_left());
  std::fputs(line.c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::clear() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

}  // namespace pippin::cli
