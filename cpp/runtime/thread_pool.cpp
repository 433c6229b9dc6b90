#include "runtime/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#endif

#include "runtime/errors.hpp"

namespace nt {
namespace {

constexpr std::size_t max_threads = 1024;

// Waking a sleeping thread costs more than a small job, so a wait starts by spinning.
template <class Condition>
bool spin_until(const Condition& condition) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  while (!condition()) {
    const auto waited = Clock::now() - start;
    if (waited > std::chrono::microseconds(300)) return false;
    if (waited > std::chrono::microseconds(20)) std::this_thread::yield();
  }
  return true;
}

struct Job {
  std::size_t count;
  void (*run)(const void*, std::size_t);
  const void* body;
  std::atomic<std::size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work() {
    try {
      for (std::size_t task = next++; task < count; task = next++) run(body, task);
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  // Returns false, having done nothing, if the pool is in use.
  bool try_run(Job& job, std::size_t helpers) {
    if (in_use_.exchange(true)) return false;
    for (; started_ < helpers; ++started_) std::thread(&Pool::serve, this, started_).detach();
    helpers_ = helpers;
    job_ = &job;
    ++jobs_posted_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work();
    job_ = nullptr;
    while (!spin_until([&] { return visitors_ == 0; })) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    in_use_ = false;
    return true;
  }

 private:
  void serve(std::size_t index) {
    for (std::uint64_t seen = 0;;) {
      const auto posted = [&] { return jobs_posted_ != seen && index < helpers_; };
      if (!spin_until(posted)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, posted);
        --sleepers_;
      }
      seen = jobs_posted_;
      // The job lives on the caller's stack, and the caller waits until it has no visitors.
      ++visitors_;
      if (Job* job = job_) job->work();
      --visitors_;
    }
  }

  std::atomic<bool> in_use_{false};
  std::size_t started_ = 0;
  std::atomic<std::size_t> helpers_{0}, visitors_{0}, sleepers_{0};
  std::atomic<Job*> job_{nullptr};
  std::atomic<std::uint64_t> jobs_posted_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed: its threads outlive the interpreter, and in a forked child they do not exist.
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

std::size_t default_thread_count() {
  if (const char* text = std::getenv("NEUROTRADE_THREADS"); text && std::atoi(text) > 0) {
    return std::atoi(text);
  }
#ifdef __linux__
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) == 0) return CPU_COUNT(&usable);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

std::atomic<std::size_t> threads = std::min(default_thread_count(), max_threads);

}  // namespace

std::size_t thread_count() { return threads; }

void set_thread_count(std::size_t count) {
  require(count >= 1 && count <= max_threads, "The number of threads must be from 1 to 1,024.");
  threads = count;
}

void run_tasks(std::size_t count, void (*run)(const void*, std::size_t), const void* body) {
  Job job{count, run, body};
  const std::size_t helpers = thread_count() - 1;
  if (count < 2 || helpers == 0 || !pool->try_run(job, helpers)) job.work();
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace nt
