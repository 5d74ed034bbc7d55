// A way to stop long work between its reports of progress, for a program that owns the process.
#pragma once

namespace pippin {

/// `check` is then called often, on any thread, and may throw to stop the work. Null for none.
void set_interrupt_check(void (*check)());

void check_for_interrupt();

}  // namespace pippin
