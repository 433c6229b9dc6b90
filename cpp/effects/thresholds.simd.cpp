#include "effects/thresholds.hpp"

#include <algorithm>

#include "runtime/aligned.hpp"
#include "runtime/simd.hpp"

namespace nt::effects {

template <Isa>
void band_gains(const ForecastRows& rows, const double* enter, const double* leave,
                std::span<double> gains) {
  const std::size_t bars = rows.forecasts.size(), count = gains.size();
  AlignedVector<double> enters(count + Doubles::size, 0.0), leaves = enters, sides = enters,
                                                            totals = enters;
  std::copy_n(enter, count, enters.begin());
  std::copy_n(leave, count, leaves.begin());
  const Doubles zero(0), one(1);
  for (std::size_t bar = 0; bar < bars; ++bar) {
    const Doubles forecast(rows.forecasts[bar]), surcharge(rows.surcharges[bar]),
        move(rows.moves[bar]);
    const Doubles trade(rows.costs[bar]), longs(rows.costs[bars + bar]),
        shorts(rows.costs[2 * bars + bar]);
    for (std::size_t i = 0; i < count; i += Doubles::size) {
      const Doubles in = Doubles::load_aligned(&enters[i]), more = surcharge * in;
      const Doubles before = Doubles::load_aligned(&sides[i]);
      const auto stays = before * forecast > Doubles::load_aligned(&leaves[i]) - more;
      const Doubles held = xsimd::select(stays, before, zero);
      const Doubles side = xsimd::select(forecast > in + more, one,
                                         xsimd::select(forecast < -in - more, -one, held));
      const Doubles swap =
          xsimd::select(before > zero, longs, xsimd::select(before < zero, shorts, zero));
      const Doubles gain = side * move - xsimd::abs(side - before) * trade - swap;
      (Doubles::load_aligned(&totals[i]) + gain).store_aligned(&totals[i]);
      side.store_aligned(&sides[i]);
    }
  }
  std::copy_n(totals.begin(), count, gains.begin());
}

template void band_gains<compiled_isa>(const ForecastRows&, const double*, const double*,
                                       std::span<double>);

}  // namespace nt::effects
