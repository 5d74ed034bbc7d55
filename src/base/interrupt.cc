#include "base/interrupt.h"

#include <atomic>

namespace pippin {
namespace {

std::atomic<void (*)()> current_check = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { current_check = check; }

void check_for_interrupt() {
  if (const auto check = current_check.load(std::memory_order_relaxed)) check();
}

}  // namespace pippin
