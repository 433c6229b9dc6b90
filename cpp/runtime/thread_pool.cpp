#include "runtime/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <span>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#endif

#include "runtime/errors.hpp"

namespace nt {
namespace {

constexpr std::size_t max_threads = 1024;

// Waking a sleeping thread costs more than a small loop, so a wait starts by spinning.
template <class Condition>
bool spin_until(const Condition& condition) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  while (!condition()) {
    const auto waited = Clock::now() - start;
    if (waited > std::chrono::microseconds(1000)) return false;
    if (waited > std::chrono::microseconds(20)) std::this_thread::yield();
  }
  return true;
}

// A thread first runs its own share of the tasks, and then helps with the other shares. So the next
// job on the same data finds that data in the cache of the same core.
struct alignas(64) Share {
  std::atomic<std::size_t> next;
  std::size_t end;
};

struct Loop {
  void (*run)(const void*, std::size_t);
  const void* body;
  std::span<Share> shares;
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work(std::size_t thread) {
    try {
      for (std::size_t i = 0; i < shares.size(); ++i) {
        Share& share = shares[(thread + i) % shares.size()];
        if (i > 0 && share.next >= share.end) continue;
        for (std::size_t task = share.next++; task < share.end && !failed;) {
          run(body, task);
          task = share.next++;
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class ThreadPool {
 public:
  // Returns false, having done nothing, if the pool is in use.
  bool try_run(Loop& loop, std::size_t count, std::size_t threads) {
    if (in_use_.exchange(true)) return false;
    try {
      for (; started_ + 1 < threads; ++started_) {
        std::thread(&ThreadPool::serve, this, started_ + 1).detach();
      }
    } catch (const std::exception&) {
      threads = started_ + 1;  // the system allows no more, and results do not depend on it
    }
    for (std::size_t i = 0; i < threads; ++i) {
      shares_[i].end = (i + 1) * count / threads;
      shares_[i].next.store(i * count / threads, std::memory_order_relaxed);
    }
    loop.shares = {shares_, threads};
    threads_.store(threads, std::memory_order_relaxed);
    loop_.store(&loop, std::memory_order_release);
    ++jobs_posted_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    loop.work(0);
    loop_ = nullptr;
    const auto finished = [&] { return visitors_ == 0; };
    if (!spin_until(finished)) {  // no timed sleep, which takes up to 16 ms on Windows
      std::unique_lock lock(mutex_);
      caller_sleeps_ = true;
      done_.wait(lock, finished);
      caller_sleeps_ = false;
    }
    in_use_ = false;
    return true;
  }

 private:
  void serve(std::size_t thread) {
    std::fesetenv(FE_DFL_ENV);  // it may have been started by a kernel that flushes subnormals
#if defined(__MINGW32__) && defined(__x86_64__)
    // MinGW computes exp and cos on the x87 unit, and gives its own threads a higher precision
    // there than Windows does. All threads must round alike.
    const std::uint16_t as_on_windows = 0x27f;
    __asm__ volatile("fldcw %0" : : "m"(as_on_windows));
#endif
    for (std::uint64_t seen = 0;;) {
      const auto posted = [&] { return jobs_posted_ != seen && thread < threads_; };
      if (!spin_until(posted)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, posted);
        --sleepers_;
      }
      seen = jobs_posted_;
      // The loop lives on the caller's stack, and the caller waits until it has no visitors.
      ++visitors_;
      if (Loop* loop = loop_) loop->work(thread);
      if (--visitors_ == 0 && caller_sleeps_) {
        const std::lock_guard lock(mutex_);
        done_.notify_one();
      }
    }
  }

  // Grouped by who writes them, because a cache line takes 100 ns to reach a distant core.
  alignas(64) std::atomic<std::uint64_t> jobs_posted_{0};
  std::atomic<Loop*> loop_{nullptr};
  std::atomic<std::size_t> threads_{0};
  alignas(64) std::atomic<std::size_t> visitors_{0};
  std::atomic<bool> caller_sleeps_{false};
  alignas(64) std::atomic<bool> in_use_{false};
  std::size_t started_ = 0;
  std::atomic<std::size_t> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  Share shares_[max_threads];
};

// Never destroyed: its threads outlive the interpreter, and in a forked child they do not exist.
ThreadPool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
#endif
  return new ThreadPool;
}();

std::atomic<std::size_t> threads = std::min(default_thread_count(), max_threads);
thread_local bool alone = false;
std::atomic<std::size_t> lone_threads{0};

// A thread that works alone also gets the cores that no other such thread occupies.
std::size_t free_threads() {
  const std::size_t all = threads, others = alone ? lone_threads - 1 : 0;
  return all > others ? all - others : 1;
}

}  // namespace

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

std::size_t thread_count() { return alone ? 1 : threads.load(); }

void work_alone(bool wanted) {
  if (wanted && !alone) ++lone_threads;
  if (alone && !wanted) --lone_threads;
  alone = wanted;
}

void set_thread_count(std::size_t count) {
  require(count >= 1 && count <= max_threads, "The number of threads must be from 1 to 1,024.");
  threads = count;
}

void run_tasks(std::size_t count, void (*run)(const void*, std::size_t), const void* body) {
  Loop loop{run, body, {}};
  const std::size_t useful = std::min(free_threads(), count);
  if (useful < 2 || !pool->try_run(loop, count, useful)) {
    for (std::size_t task = 0; task < count; ++task) run(body, task);
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace nt
