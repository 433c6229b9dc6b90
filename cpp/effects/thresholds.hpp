// What the forecaster's trading rule earns with many pairs of thresholds, in one pass over the
// bars.
#pragma once

#include <span>

#include "runtime/cpu.hpp"

namespace nt::effects {

// All are shares of the price, with one value for each bar.
struct ForecastRows {
  std::span<const double> forecasts, surcharges, moves;
  std::span<const double> costs;  // (3, bars): half a round trip, and a long's and a short's swap
};

// The rule is `band_signal` of broker/signals.hpp. `enter` and `leave` are as long as `gains`.
template <Isa>
void band_gains(const ForecastRows& rows, const double* enter, const double* leave,
                std::span<double> gains);

}  // namespace nt::effects
