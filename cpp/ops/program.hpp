// Replays the operations that python/neurotrade/nn/cpu/device.py has planned, without Python.
#pragma once

#include <array>
#include <chrono>
#include <limits>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ops/buffer.hpp"
#include "ops/matrix.hpp"

namespace nt::ops {

struct Operand {
  SharedBuffer buffer;  // missing: memory of the running thread, which holds a single shard
  std::size_t offset, rows, cols, stride;
  std::size_t per_step, per_group, per_member;  // what the offset grows by
  bool batched;                                 // if so, `rows` are those of one sample
  bool starts_sum;                              // in the first shard of a group it is `fresh`
};

struct Call {
  static constexpr std::size_t max_arguments = 13;
  using Value = std::variant<std::monostate, double, Operand>;

  Call(const std::string& name, const std::vector<Value>& values);

  Kernel kernel;
  std::vector<Argument> arguments;
  std::vector<std::pair<std::size_t, Operand>> operands;  // with their places among the arguments
};

// The batch is cut into shards, and each goes through all `calls` while it is in cache. One
// thread takes a whole group of shards, in order, so its sums do not depend on the thread count.
struct Job {
  std::vector<Call> opening;  // once for each group
  std::vector<Call> calls;
  std::size_t batch, shards, groups;
};

class Program {
 public:
  using Phases = std::vector<std::vector<Job>>;  // the jobs of a phase run side by side

  // `setup` runs whenever one of the `watched` buffers has changed. The steps change `written`.
  Program(Phases setup, Phases step, std::vector<SharedBuffer> watched,
          std::vector<SharedBuffer> written, std::size_t members);

  // One thread at a time. Ctrl-C stops a run only once it has taken half a second, so callers
  // that keep their runs shorter never see half a step.
  void run(std::size_t steps = 1);

  // Member m takes steps[m] steps. The programs are equal, and each serves one thread. Ctrl-C
  // waits.
  static void run_fleet(const std::vector<std::shared_ptr<Program>>& programs,
                        const std::vector<std::size_t>& steps);

 private:
  struct Phase {
    std::vector<Job> jobs;
    std::vector<std::pair<std::size_t, std::size_t>> tasks;  // job and group
  };

  std::vector<Phase> prepare(Phases phases);
  void measure(const Job& job, const Operand& operand);
  void run_step(std::size_t step);
  void run_phases(const std::vector<Phase>& phases, std::size_t step, bool alone) const;
  void run_group(const Job& job, std::size_t group, std::size_t step) const;
  std::uint64_t watched_version() const;
  void announce_changes();

  const std::size_t members_;
  std::size_t member_ = 0;  // whose turn it is
  std::size_t local_size_ = 0, max_steps_ = std::numeric_limits<std::size_t>::max();
  std::vector<Phase> setup_, step_;
  std::vector<SharedBuffer> watched_, written_;
  std::uint64_t seen_version_ = 0;
  std::chrono::steady_clock::time_point interruptible_from_;

  std::size_t steps_run_ = 0;
  bool alone_ = false;  // whether steps are faster on one thread than shared
  std::array<std::chrono::steady_clock::duration, 7> trial_times_{};
  std::chrono::steady_clock::duration shared_time_{};
};

// A forward pass with one input and one output, for a stream or for many passes in step:
// fill input(), call run(), read output(). Both are (batch, values per sample), row-major.
class Forward {
 public:
  Forward(std::shared_ptr<Program> program, SharedBuffer input, SharedBuffer output,
          SharedBuffer position, std::vector<SharedBuffer> states);

  std::size_t batch() const { return position_->size(); }
  std::span<float> input() const { return {input_->data(), input_->size()}; }
  std::span<const float> output() const { return {output_->data(), output_->size()}; }

  void run();

  // Makes the sample's next step its first.
  void reset(std::size_t sample);

 private:
  std::shared_ptr<Program> program_;
  SharedBuffer input_, output_;
  SharedBuffer position_;             // (batch) int32: steps since the last reset
  std::vector<SharedBuffer> states_;  // (batch, any): what a reset must zero
};

}  // namespace nt::ops
