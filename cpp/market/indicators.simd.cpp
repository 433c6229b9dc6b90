// A machine must see its bars in order, which would leave vector lanes and cores idle. But it also
// forgets. So a long history is cut into stretches, one for each lane of each task, and a fresh
// machine warms up on the bars before its stretch. If each then enters its stretch in the very
// state in which the one before left off, the values are those of a single pass, bit for bit. If
// not (rounding can hold two averages apart while prices stand still), a single pass is made.
#include <algorithm>
#include <type_traits>
#include <vector>

#include "market/indicators_batch.hpp"
#include "runtime/aligned.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/simd.hpp"
#include "runtime/thread_pool.hpp"

// One call left in the inner loop would keep the whole machine in memory, at half the speed.
#ifdef __GNUC__
#define INLINE_CALLS [[gnu::flatten, gnu::noinline]]
#else
#define INLINE_CALLS
#endif

namespace nt {
namespace {

constexpr std::size_t least_task_bars = 16'384;
constexpr std::size_t steps_between_interrupt_checks = 2'048;

template <class Number>
constexpr std::size_t width = sizeof(Number) / sizeof(double);

// As many steps as there are lanes: tile[step][lane] is values[lane * stride + step].
template <class Number>
using Tile = std::array<Number, width<Number>>;

void load(Tile<double>& tile, const double* values, std::size_t) { tile[0] = *values; }
void store(Tile<double>& tile, double* values, std::size_t) { *values = tile[0]; }

inline void load(Tile<Doubles>& tile, const double* values, std::size_t stride) {
  for (std::size_t lane = 0; lane < tile.size(); ++lane) {
    tile[lane] = Doubles::load_unaligned(values + lane * stride);
  }
  xsimd::transpose(tile.data(), tile.data() + tile.size());
}

inline void store(Tile<Doubles>& tile, double* values, std::size_t stride) {
  xsimd::transpose(tile.data(), tile.data() + tile.size());
  for (std::size_t lane = 0; lane < tile.size(); ++lane) {
    tile[lane].store_unaligned(values + lane * stride);
  }
}

double lane_of(double value, std::size_t) { return value; }
double lane_of(Doubles values, std::size_t lane) { return values.get(lane); }

// An archive that lists the numbers in one lane of a machine.
template <class Number>
struct LaneReader {
  std::size_t lane;
  std::vector<double>& numbers;

  template <class... Members>
  void operator()(Members&... members) {
    (read(members), ...);
  }

  template <class Member>
  void read(Member& member) {
    if constexpr (std::is_same_v<Member, Number>) {
      numbers.push_back(lane_of(member, lane));
    } else if constexpr (std::is_same_v<Member, std::vector<Number>>) {
      for (Number& item : member) read(item);
    } else if constexpr (std::is_class_v<Member>) {
      member.state(*this);
    }
  }
};

struct Stretch {
  std::vector<double> entry, exit;  // the machine's states
  bool finite;                      // its inputs
};

// Takes `steps` bars from `first` on, and in each further lane those `stride` later. Returns a
// number that is 0 in every lane whose inputs were finite.
template <class Number, class Machine>
INLINE_CALLS Number advance(Machine& kept, const IndicatorJob job, std::size_t first,
                            std::size_t steps, std::size_t stride, bool writing) {
  Machine machine = std::move(kept);  // a local one can live in registers
  constexpr bool has_signal = requires { machine.signal(); };
  constexpr bool has_down = requires { machine.down(); };
  constexpr bool takes_one = requires(Number x) { machine.update(x); };
  constexpr std::size_t inputs = takes_one ? 1 : has_down ? 2 : 3;
  Number zero_if_finite = 0.0;
  for (std::size_t bar = first; bar < first + steps; bar += width<Number>) {
    Tile<Number> in[inputs], main, second;
    for (std::size_t i = 0; i < inputs; ++i) load(in[i], job.inputs[i] + bar, stride);
    Number sum = 0.0;
#ifdef __GNUC__
#pragma GCC unroll 4
#endif
    for (std::size_t step = 0; step < width<Number>; ++step) {
      for (std::size_t i = 0; i < inputs; ++i) sum += in[i][step];
      if constexpr (inputs == 1) main[step] = machine.update(in[0][step]);
      if constexpr (inputs == 2) main[step] = machine.update(in[0][step], in[1][step]);
      if constexpr (inputs == 3) main[step] = machine.update(in[0][step], in[1][step], in[2][step]);
      if constexpr (has_signal) second[step] = machine.signal();
      if constexpr (has_down) second[step] = machine.down();
    }
    zero_if_finite += sum - sum;
    if (!writing) continue;
    store(main, job.outputs[0] + bar, stride);
    if constexpr (has_signal || has_down) store(second, job.outputs[1] + bar, stride);
  }
  kept = std::move(machine);
  return zero_if_finite;
}

// Fills one stretch of `length` bars for each lane, one after the other from `first` on.
template <class Number, class Machine>
void fill(Machine machine, const IndicatorJob& job, std::size_t first, std::size_t length,
          std::size_t warm_up, Stretch* stretches) {
  Number zero_if_finite = 0.0;
  const auto take = [&](std::size_t from, std::size_t to, bool writing) {
    for (std::size_t bar = from; bar < to; bar += steps_between_interrupt_checks) {
      check_interrupt();
      const std::size_t steps = std::min(steps_between_interrupt_checks, to - bar);
      zero_if_finite += advance<Number>(machine, job, bar, steps, length, writing);
    }
  };
  take(first - warm_up, first, false);
  for (std::size_t lane = 0; lane < width<Number>; ++lane) {
    LaneReader<Number>{lane, stretches[lane].entry}(machine);
  }
  take(first, first + length, true);
  for (std::size_t lane = 0; lane < width<Number>; ++lane) {
    LaneReader<Number>{lane, stretches[lane].exit}(machine);
    stretches[lane].finite = lane_of(zero_if_finite, lane) == 0;
  }
}

template <template <class> class Machine, class... Settings>
bool run(const IndicatorJob& job, Settings... settings) {
  constexpr std::size_t per_task = width<Doubles>;
  const Machine<double> single(settings...);
  const indicators::Memory memory = single.memory() + indicators::Memory{0, per_task};
  const std::size_t warm_up = divide_up(memory.bars, memory.cycle) * memory.cycle;

  if (job.bars >= 2 * per_task * warm_up) {
    const std::size_t tasks = std::clamp<std::size_t>(
        job.bars / std::max(least_task_bars, 16 * per_task * warm_up), 1, 4 * thread_count());
    const std::size_t length =
        (job.bars - warm_up) / (tasks * per_task) / memory.cycle * memory.cycle;
    const std::size_t tail = warm_up + tasks * per_task * length;
    // The first bars have nothing to warm up on, and the last do not fill the lanes.
    std::vector<Stretch> stretches(tasks * per_task + 2);
    fill<double>(single, job, 0, warm_up, 0, &stretches.front());
    fill<double>(single, job, tail, job.bars - tail, warm_up, &stretches.back());
    parallel_for(tasks, [&](std::size_t task) {
      fill<Doubles>(Machine<Doubles>(settings...), job, warm_up + task * per_task * length, length,
                    warm_up, &stretches[1 + task * per_task]);
    });
    if (!std::ranges::all_of(stretches, &Stretch::finite)) return false;
    const auto differ = [](const Stretch& a, const Stretch& b) { return a.exit != b.entry; };
    if (std::ranges::adjacent_find(stretches, differ) == stretches.end()) return true;
  }
  Stretch whole;
  fill<double>(single, job, 0, job.bars, 0, &whole);
  return whole.finite;
}

}  // namespace

template <Isa>
bool run_indicator(const IndicatorJob& job) {
  const auto [first, second, third] = job.periods;
  switch (job.indicator) {
    case Indicator::moving_average:
      return run<indicators::MovingAverage>(job, first, job.method);
    case Indicator::rsi:
      return run<indicators::Rsi>(job, first);
    case Indicator::cci:
      return run<indicators::Cci>(job, first);
    case Indicator::atr:
      return run<indicators::Atr>(job, first);
    case Indicator::macd:
      return run<indicators::Macd>(job, first, second, third);
    case Indicator::stochastic:
      return run<indicators::Stochastic>(job, first, second, third, job.method);
    default:
      return run<indicators::Fractals>(job);
  }
}

template bool run_indicator<compiled_isa>(const IndicatorJob& job);

}  // namespace nt
