// The screen's activation, for *.simd.cpp files: from round(sum * sum_steps) to a value from -1 to
// 1. A test tries all 65,536 sums. Each step waits for the one before, so several vectors take
// every step together.
#pragma once

#include <cmath>

#include "mlp/integer_vectors.hpp"
#include "mlp/screen.hpp"

namespace nt::mlp {
namespace {

#if XSIMD_WITH_AVX512BW || XSIMD_WITH_EMULATED

// A parabola for each 1,024 sums, looked up in registers. With t from 0 to 1 across those sums, the
// value is start + t * (slope + bend * sum), where the bracket may wrap round on its way.
class RoughActivation {
 public:
  RoughActivation() {
    for (int piece = 0; piece < 64; ++piece) {
      const int first = static_cast<std::int16_t>(piece * 1024);
      const auto at = [=](double t) {
        return 32766 * std::tanh((first + 1024 * t) / sum_steps / 2);
      };
      const double rise = at(1) - at(0), bend = 2 * (at(0) + at(1)) - 4 * at(0.5);
      const long rounded_bend = std::lrint(32 * bend);
      starts_[piece] = static_cast<std::int16_t>(std::lrint(at(0)));
      bends_[piece] = static_cast<std::int16_t>(rounded_bend);
      slopes_[piece] =
          static_cast<std::int16_t>(std::lrint(rise - bend - rounded_bend * first / 32768.));
    }
  }

  template <std::size_t N>
  XSIMD_INLINE void operator()(Shorts (&sums)[N]) const {
    Shorts pieces[N], rises[N];
    // A product stands for a shift here, because the units that shift also look up.
    each<N>([&](auto v) { pieces[v] = times_unsigned(sums[v], Shorts(64)); });
    each<N>([&](auto v) {
      rises[v] = look_up(slopes_, pieces[v]) + times(look_up(bends_, pieces[v]), sums[v]);
    });
    each<N>([&](auto v) { rises[v] = times_unsigned(rises[v], sums[v] << 6); });
    each<N>([&](auto v) { sums[v] = look_up(starts_, pieces[v]) + rises[v]; });
  }

 private:
  alignas(64) std::int16_t starts_[64], slopes_[64], bends_[64];
};

#else

// A minimax fit to the size of the sum: a quintic of a fourth power, factored so that every step
// stays from -1 to 1.
struct RoughActivation {
  template <std::size_t N>
  XSIMD_INLINE void operator()(Shorts (&sums)[N]) const {
    Shorts x[N], y[N], z[N];
    each<N>([&](auto v) { x[v] = Shorts(32008) - xsimd::abs(sums[v]); });
    each<N>([&](auto v) { x[v] = times(x[v], x[v]); });
    each<N>([&](auto v) { x[v] = Shorts(19184) - times(x[v], x[v]); });
    each<N>([&](auto v) { y[v] = times(x[v], x[v]) - Shorts(23507); });
    each<N>([&](auto v) { z[v] = times(x[v], Shorts(-29992)); });
    each<N>([&](auto v) { z[v] = Shorts(-13444) - times(z[v], y[v]); });
    each<N>([&](auto v) { x[v] += Shorts(6075) + times(y[v], z[v]); });
    each<N>([&](auto v) { sums[v] = with_sign(x[v], sums[v]); });
  }
};

#endif

}  // namespace
}  // namespace nt::mlp
