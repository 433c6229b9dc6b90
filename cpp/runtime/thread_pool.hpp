#pragma once

#include <cstddef>

namespace nt {

// Threads that parallel_for uses, the caller included: NEUROTRADE_THREADS, else the usable cores.
std::size_t thread_count();
void set_thread_count(std::size_t count);
std::size_t default_thread_count();
// Makes thread_count() 1 for the calling thread. Use it when many threads each run a whole job.
// Its loops use more threads only while cores are free. Call work_alone(false) before it ends.
void work_alone(bool wanted);

void run_tasks(std::size_t count, void (*run)(const void* body, std::size_t task),
               const void* body);

// Calls body(0) .. body(count - 1) in any order, on any threads, and waits for them. Keep scratch
// memory thread_local or per task. The first exception drops the tasks not yet begun and is
// rethrown here. While the pool is in use (a nested call, or another user thread) the caller runs
// every task itself. Neighbouring tasks tend to run on one thread, the same one from call to call.
// A forked child starts a pool of its own.
template <class Body>
void parallel_for(std::size_t count, const Body& body) {
  run_tasks(
      count,
      [](const void* erased, std::size_t task) { (*static_cast<const Body*>(erased))(task); },
      &body);
}

}  // namespace nt
