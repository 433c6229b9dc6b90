// Random streams that give the same draws on every platform, which <random>'s distributions do not.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace nt {

// SplitMix64 (Steele, Lea and Flood, 2014). A stream is named by a seed and up to two keys, such
// as generation and individual, so its draws do not depend on which thread makes them, or when.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t key = 0, std::uint64_t subkey = 0)
      : state_(mix(mix(mix(seed + step) + key + step) + subkey + step)) {}

  std::uint64_t bits() { return mix(state_ += step); }

  // In [0, 1).
  double uniform() {
    return static_cast<double>(static_cast<std::int64_t>(bits() >> 11)) * 0x1p-53;
  }

  // In 0 .. count - 1; the bias is at most count / 2^32.
  std::uint32_t below(std::uint32_t count) {
    return static_cast<std::uint32_t>(((bits() >> 32) * count) >> 32);
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  std::uint64_t state_;
};

}  // namespace nt
