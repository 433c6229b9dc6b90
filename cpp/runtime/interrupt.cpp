#include "runtime/interrupt.hpp"

#include <chrono>

namespace nt {
namespace {

using Clock = std::chrono::steady_clock;

thread_local void (*interrupt_check)() = nullptr;
thread_local Clock::time_point next_check;

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  if (!interrupt_check || Clock::now() < next_check) return;
  interrupt_check();
  next_check = Clock::now() + std::chrono::milliseconds(50);
}

}  // namespace nt
