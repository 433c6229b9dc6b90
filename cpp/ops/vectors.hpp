// Loops over rows of any length, and the elementary functions, for the kernels.
#pragma once

#include <array>
#include <numbers>

#include "ops/matrix.hpp"
#include "runtime/aligned.hpp"
#include "runtime/hints.hpp"
#include "runtime/squares.hpp"

namespace nt::ops {
inline namespace NT_ISA {

using std::size_t;
using Words = xsimd::batch<std::uint32_t>;

constexpr size_t cache_line = 16;  // floats
constexpr float log2_e = std::numbers::log2e_v<float>;
constexpr float lrelu_leak = 0.01f;
constexpr float norm_epsilon = 1e-5f;

constexpr size_t whole_vectors(size_t count) { return divide_up(count, lanes) * lanes; }

// The length of the fewest nearly equal parts of `count` that are at most `most` long.
constexpr size_t equal_part(size_t count, size_t most) {
  return divide_up(count, divide_up(count, most));
}

// A stride of whole cache lines, and an odd number of them, so that rows spread over the cache's
// sets.
constexpr size_t spread(size_t cols) { return (divide_up(cols, cache_line) | 1) * cache_line; }

XSIMD_INLINE Floats load(const float* source) { return Floats::load_unaligned(source); }
XSIMD_INLINE void store(float* target, Floats values) { values.store_unaligned(target); }

template <class T>
XSIMD_INLINE xsimd::batch<T> lane_numbers() {
  static constexpr T numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return xsimd::batch<T>::load_unaligned(numbers);
}

// Copies fewer floats than a vector holds, in pieces whose sizes the compiler knows.
XSIMD_INLINE void copy_few(float* target, const float* source, size_t count) {
  NT_UNROLL
  for (size_t piece = lanes / 2; piece > 0; piece /= 2) {
    if (count & piece) {
      std::memcpy(target, source, piece * sizeof(float));
      target += piece;
      source += piece;
    }
  }
}

struct AllLanes {
  void store(float* target, Floats values) const { values.store_unaligned(target); }
  Floats keep(Floats values, float = 0) const { return values; }
};

struct FirstLanes {
  size_t count;

  void store(float* target, Floats values) const {
#if XSIMD_WITH_AVX512F
    _mm512_mask_storeu_ps(target, static_cast<__mmask16>((1u << count) - 1), values);
#else
    float all[lanes];
    values.store_unaligned(all);
    copy_few(target, all, count);
#endif
  }
  Floats keep(Floats values, float others = 0) const {
    return select(lane_numbers<float>() < Floats(static_cast<float>(static_cast<int>(count))),
                  values, Floats(others));
  }
};

// Calls body(column, part) for each vector of a row; `part` stores or keeps the row's own lanes.
template <class Body>
XSIMD_INLINE void for_vectors(size_t count, const Body& body) {
  size_t column = 0;
  for (; column + lanes <= count; column += lanes) body(column, AllLanes{});
  if (column < count) body(column, FirstLanes{count - column});
}

XSIMD_INLINE void copy(float* target, const float* source, size_t count) {
  for_vectors(count, [=](size_t i, auto part) { part.store(target + i, load(source + i)); });
}

XSIMD_INLINE void fill(float* target, float value, size_t count) {
  for_vectors(count, [=](size_t i, auto part) { part.store(target + i, Floats(value)); });
}

// Added to x, this leaves round(x) + 127 in the lowest bits, which `whole_power` makes 2^round(x).
constexpr float rounder = 0x1.8p23f + 127;

XSIMD_INLINE Floats whole_power(Floats rounded) {
  return xsimd::bitwise_cast<float>(xsimd::bitwise_cast<std::uint32_t>(rounded) << 23);
}

// 2^x = power * (1 + rest), to 5e-7 of `rest`, for x from -127 (where power is exactly 0) to 128.
struct PowerOfTwo {
  Floats power, rest;

  XSIMD_INLINE explicit PowerOfTwo(Floats x) {
    const Floats rounded = x + rounder;
    const Floats r = x - (rounded - rounder);
    power = whole_power(rounded);
    // Chebyshev interpolant of (2^r - 1) / r on [-1/2, 1/2].
    Floats series = fma(Floats(0.00133813025f), r, Floats(0.00966636852f));
    series = fma(series, r, Floats(0.0555038101f));
    series = fma(series, r, Floats(0.24022349f));
    rest = fma(series, r, Floats(0.693147181f)) * r;
  }
};

// For x <= 128. Here and below, a NaN is the first argument of min and max, which pass it on.
XSIMD_INLINE Floats two_to(Floats x) {
  const PowerOfTwo split(max(x, Floats(-127.f)));
  return fma(split.power, split.rest, split.power);
}

// With 2^r as (even + odd) / (even - odd), to 5e-7 on [-1/2, 1/2], which shares the division.
XSIMD_INLINE Floats fast_sigmoid(Floats x) {
  const Floats clamped = min(max(x, Floats(-87.f)), Floats(87.f)), to_bits(-log2_e);
  const Floats rounded = fma(clamped, to_bits, Floats(rounder));
  const Floats r = fms(clamped, to_bits, rounded - rounder);
  const Floats even = fma(r, r, Floats(25.0389268f)), slope(8.67777697f);
  const Floats below = fnma(r, slope, even);
  return below / fma(whole_power(rounded), fma(r, slope, even), below);
}

// Through e^2x - 1, which keeps its relative accuracy near 0.
XSIMD_INLINE Floats fast_tanh(Floats x) {
  const PowerOfTwo split(min(max(x * (2 * log2_e), Floats(-60.f)), Floats(60.f)));
  const Floats grown = fma(split.power, split.rest, split.power - 1.f);
  return grown / (grown + 2.f);
}

// The slope of ReLU or LReLU, given its output.
XSIMD_INLINE Floats rectifier_slope(Floats y, float leak) {
  return select(y > Floats(0.f), Floats(1.f), Floats(leak));
}

}  // namespace NT_ISA
}  // namespace nt::ops
