#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/aligned.hpp"
#include "runtime/cpu.hpp"
#include "runtime/random.hpp"

namespace nt::optimize {

// The trials that came up in a run of independent ones, to be visited in order.
class Events {
 public:
  // The entry after the last is at least the number of trials.
  explicit Events(std::span<const std::uint32_t> trials) : trials_(trials) {}

  std::size_t size() const { return trials_.size(); }
  std::size_t operator[](std::size_t event) const { return trials_[event]; }

  // Takes the next `count` trials, and calls visit(j) if the j-th of them came up.
  template <class Visit>
  void among_next(std::size_t count, Visit visit) {
    const std::size_t first = taken_, end = taken_ += count;
    const std::uint32_t* next = next_;
    for (; *next < end; ++next) visit(*next - first);
    next_ = next;
  }

 private:
  std::span<const std::uint32_t> trials_;
  const std::uint32_t* next_ = trials_.data();
  std::size_t taken_ = 0;
};

// Random numbers for a whole generation at once. The methods make every choice afresh for each
// coordinate, and drawing those one by one would cost more than a cheap objective does.
class Draws {
 public:
  // Starts a generation. The arrays handed out before are used again.
  void restart(Random stream);

  // 0 .. limit - 1, times `stride`: with the width of a table, that is where a random row starts.
  const std::uint32_t* below(std::size_t count, std::size_t limit, std::size_t stride = 1);
  const float* uniform(std::size_t count);  // in [0, 1)
  const float* normal(std::size_t count);
  // Normal draws divided by `sigma`, so a larger one is narrower. Those that would leave [-1, 1]
  // are uniform on their side.
  const float* gauss(std::size_t count, double sigma);
  // sign(v) |v|^exponent, for v uniform in [-1, 1].
  const float* power(std::size_t count, double exponent);
  Events events(std::size_t trials, double probability);

  Random single{0};  // for rare choices

 private:
  template <class T>
  struct Arrays {
    AlignedVector<T>& next(std::size_t count);

    std::vector<AlignedVector<T>> all;
    std::size_t used = 0;
  };

  Arrays<std::uint32_t> integers_;
  Arrays<float> floats_;
};

// The vector loops behind Draws. Each fills `out` up to the next multiple of `draw_block`.
template <Isa>
struct DrawLoops {
  static void below(Random& random, std::span<std::uint32_t> out, std::uint32_t limit,
                    std::uint32_t stride);
  static void uniform(Random& random, std::span<float> out);
  // Normal draws times `scale`; those past `limit` in size become uniform on their side, up to 1.
  static void normal(Random& random, std::span<float> out, float scale, float limit);
  static void power(Random& random, std::span<float> out, float exponent);
  // Exponential draws of this mean, rounded down, and at most 2^30.
  static void gaps(Random& random, std::span<std::uint32_t> out, float mean);
};

constexpr std::size_t draw_block = 32;

}  // namespace nt::optimize
