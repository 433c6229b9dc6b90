#include "ops/program.hpp"

#include <algorithm>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

#include "runtime/aligned.hpp"
#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::ops {
namespace {

using Clock = std::chrono::steady_clock;
using std::size_t;

// Decaying moments and softmax tails become subnormal, which costs an x86 CPU a hundred cycles.
#if defined(__x86_64__) || defined(_M_X64)
struct FlushSubnormals {
  const unsigned saved = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(saved | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(saved); }
};
#else
struct FlushSubnormals {};
#endif

struct Place {
  size_t step, group, member, first_sample, samples;
  float* local;
  bool first_shard;  // of its group
};

void run_calls(const std::vector<Call>& calls, const Place& place) {
  Argument arguments[Call::max_arguments];
  for (const Call& call : calls) {
    std::copy(call.arguments.begin(), call.arguments.end(), arguments);
    for (const auto& [index, operand] : call.operands) {
      const size_t first_row = operand.batched ? place.first_sample * operand.rows : 0;
      float* data =
          operand.buffer ? operand.buffer->data() + first_row * operand.stride : place.local;
      arguments[index].matrix = {data + operand.offset + place.step * operand.per_step +
                                     place.group * operand.per_group +
                                     place.member * operand.per_member,
                                 operand.batched ? place.samples * operand.rows : operand.rows,
                                 operand.cols,
                                 operand.stride,
                                 first_row,
                                 operand.starts_sum && place.first_shard};
    }
    call.kernel.run(arguments);
  }
}

}  // namespace

Call::Call(const std::string& name, const std::vector<Value>& values)
    : kernel(dispatch([&](auto isa) { return find_kernel<isa()>(name); })),
      arguments(values.size()) {
  require(kernel.run && kernel.arguments == values.size(), "No kernel takes these arguments.");
  for (size_t i = 0; i < values.size(); ++i) {
    if (const auto* number = std::get_if<double>(&values[i])) arguments[i].number = *number;
    if (const auto* operand = std::get_if<Operand>(&values[i])) operands.emplace_back(i, *operand);
  }
}

Program::Program(Phases setup, Phases step, std::vector<SharedBuffer> watched,
                 std::vector<SharedBuffer> written, size_t members)
    : members_(members),
      setup_(prepare(std::move(setup))),
      step_(prepare(std::move(step))),
      watched_(std::move(watched)),
      written_(std::move(written)) {}

std::vector<Program::Phase> Program::prepare(Phases phases) {
  std::vector<Phase> prepared;
  for (auto& jobs : phases) {
    Phase& phase = prepared.emplace_back(Phase{std::move(jobs), {}});
    for (size_t index = 0; index < phase.jobs.size(); ++index) {
      const Job& job = phase.jobs[index];
      require(job.groups >= 1 && job.groups <= job.shards && job.shards <= job.batch,
              "A job has an empty shard or group.");
      for (size_t group = 0; group < job.groups; ++group) phase.tasks.emplace_back(index, group);
      for (const auto* calls : {&job.opening, &job.calls}) {
        for (const Call& call : *calls) {
          for (const auto& operand : call.operands) measure(job, operand.second);
        }
      }
    }
  }
  return prepared;
}

// Holds the operand to its memory, which sets the threads' memory and the length of a run.
void Program::measure(const Job& job, const Operand& operand) {
  const size_t samples = operand.buffer ? job.batch : divide_up(job.batch, job.shards);
  const size_t rows = operand.batched ? samples * operand.rows : operand.rows;
  const size_t end = operand.offset + (job.groups - 1) * operand.per_group +
                     (members_ - 1) * operand.per_member + (rows - 1) * operand.stride +
                     operand.cols;
  if (!operand.buffer) {
    local_size_ = std::max(local_size_, end);
    return;
  }
  require(rows > 0 && end <= operand.buffer->size(), "An operand lies outside its buffer.");
  if (operand.per_step > 0) {
    max_steps_ = std::min(max_steps_, (operand.buffer->size() - end) / operand.per_step + 1);
  }
}

void Program::run(size_t steps) {
  require(steps <= max_steps_, "The program's buffers hold fewer steps than that.");
  interruptible_from_ = Clock::now() + std::chrono::milliseconds(500);
  if (const auto version = watched_version(); version != seen_version_) {
    run_phases(setup_, 0, false);
    seen_version_ = version;
  }
  try {
    for (size_t step = 0; step < steps; ++step) run_step(step);
  } catch (...) {
    announce_changes();
    throw;
  }
  announce_changes();
}

void Program::run_fleet(const std::vector<std::shared_ptr<Program>>& programs,
                        const std::vector<size_t>& steps) {
  require(!programs.empty() && steps.size() == programs[0]->members_ &&
              std::ranges::max(steps) <= programs[0]->max_steps_,
          "The fleet's buffers hold fewer members or steps than that.");
  std::atomic<size_t> next = 0;
  parallel_for(programs.size(), [&](size_t thread) {
    Program& program = *programs[thread];
    program.interruptible_from_ = Clock::time_point::max();
    while ((program.member_ = next++) < steps.size()) {
      const size_t count = steps[program.member_];
      if (count > 0) program.run_phases(program.setup_, 0, false);
      for (size_t step = 0; step < count; ++step) program.run_phases(program.step_, step, false);
    }
    program.member_ = 0;
  });
  programs[0]->announce_changes();
}

void Program::announce_changes() {
  for (const auto& buffer : written_) {
    buffer->changed();
    // The steps pack the weights that they change, so this program needs no new setup.
    seen_version_ += std::count(watched_.begin(), watched_.end(), buffer);
  }
}

// Between cores that share no cache, a tiny step is faster on one thread. The system moves threads
// about, so now and then a few steps try each way. The results are the same.
void Program::run_step(size_t step) {
  constexpr size_t period = 1024, waking = 24;  // steps in which sleeping threads get going
  constexpr auto tiny = std::chrono::microseconds(400);
  const size_t place = steps_run_++ % period;
  if (place < waking) return run_phases(step_, step, false);
  const size_t turn = place - waking, trial = trial_times_.size();
  if (turn >= 2 * trial || (turn >= trial && shared_time_ > tiny)) {
    return run_phases(step_, step, alone_);
  }
  const auto start = Clock::now();
  run_phases(step_, step, turn >= trial);
  trial_times_[turn % trial] = Clock::now() - start;
  if (turn % trial + 1 < trial) return;
  std::ranges::sort(trial_times_);
  const auto median = trial_times_[trial / 2];
  alone_ = turn >= trial && median < shared_time_;
  if (turn < trial) shared_time_ = median;
}

void Program::run_phases(const std::vector<Phase>& phases, size_t step, bool alone) const {
  for (const Phase& phase : phases) {
    const auto run_task = [&](size_t task) {
      run_group(phase.jobs[phase.tasks[task].first], phase.tasks[task].second, step);
    };
    if (alone) {
      for (size_t task = 0; task < phase.tasks.size(); ++task) run_task(task);
    } else {
      parallel_for(phase.tasks.size(), run_task);
    }
  }
}

void Program::run_group(const Job& job, size_t group, size_t step) const {
  thread_local std::unique_ptr<Buffer> local;
  for (size_t first = group * job.shards / job.groups, shard = first;
       shard < (group + 1) * job.shards / job.groups; ++shard) {
    // A signal handler may run other programs, so this comes before the thread's memory is taken.
    if (job.shards > 1 && Clock::now() > interruptible_from_) check_interrupt();
    [[maybe_unused]] const FlushSubnormals flush;
    const size_t begin = shard * job.batch / job.shards, end = (shard + 1) * job.batch / job.shards;
    const Place place{step,          group, member_, begin, end - begin, grow(local, local_size_),
                      shard == first};
    if (shard == first && !job.opening.empty()) run_calls(job.opening, place);
    run_calls(job.calls, place);
  }
}

std::uint64_t Program::watched_version() const {
  std::uint64_t sum = 0;
  for (const auto& buffer : watched_) sum += buffer->version();
  return sum;
}

Forward::Forward(std::shared_ptr<Program> program, SharedBuffer input, SharedBuffer output,
                 SharedBuffer position, std::vector<SharedBuffer> states)
    : program_(std::move(program)),
      input_(std::move(input)),
      output_(std::move(output)),
      position_(std::move(position)),
      states_(std::move(states)) {}

void Forward::run() {
  program_->run();
  const Matrix positions{position_->data(), batch(), 1, 1};
  for (size_t sample = 0; sample < batch(); ++sample) {
    const std::uint32_t next = positions.integer(sample) + 1;
    std::memcpy(positions[sample], &next, sizeof next);
  }
}

void Forward::reset(size_t sample) {
  require(sample < batch(), "There is no such sample in the batch.");
  position_->data()[sample] = 0;  // the same bits as the integer
  for (const auto& state : states_) {
    const size_t size = state->size() / batch();
    std::fill_n(state->data() + sample * size, size, 0.f);
  }
}

}  // namespace nt::ops
