// Lets Ctrl-C stop long native work without the core knowing of Python.
#pragma once

namespace nt {

// `check` throws if the user wants to stop. Only the thread that sets it will run it.
void set_interrupt_check(void (*check)());

// Call this wherever stopping is safe, at least every few milliseconds of work and from any
// thread. It costs one clock reading, and runs the check at most every 50 ms.
void check_interrupt();

}  // namespace nt
