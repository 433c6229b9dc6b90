// The net profit of a whole population, fused with its networks.
//
// This shortcut past the broker knows market orders of one volume and no margin
// rule, and within that it gives the back-test's figure to the cent.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "broker/quotes.hpp"
#include "mlp/bit_planes.hpp"
#include "mlp/signal_scan.hpp"
#include "mlp/trading.hpp"
#include "optimize/objective.hpp"

namespace nt::mlp {

// What one side's trades meet at a sample, in points and cents.
struct Prices {
  double entry;            // for a position that opens at it
  double exit;             // for one that was last held in the sample before it
  double cents_per_point;  // of that exit; negative for a short
  // The swap of a position held in every sample before it: plus the fee of an entry, and less
  // that of an exit. A trade pays the difference.
  double entry_swap, exit_swap;
};

inline double trade_cents(const Prices& entry, const Prices& exit) {
  return round_cents((exit.exit - entry.entry) * exit.cents_per_point) +
         (exit.exit_swap - entry.entry_swap);
}

class NetProfit : public Objective {
 public:
  // `idle` is the value of a candidate that never trades.
  NetProfit(std::shared_ptr<const Samples> samples, const Quotes& quotes, std::int64_t steps,
            double idle);

  std::size_t dimensions() const override { return samples_->design().network.weight_count(); }
  void evaluate(std::span<const double> candidates, std::span<double> values) const override;

  std::span<const std::array<Prices, 2>> prices() const { return prices_; }
  double commission() const { return commission_; }  // cents for each trade

 private:
  bool is_linear() const;
  void lay_out_planes();
  void score_group(std::span<const double> candidates, std::span<double> values) const;

  // Two ways to add up all that the candidates of a scan make, before commission.
  struct alignas(64) Books {
    std::uint64_t trades[SignalScan::most] = {};
    double cents[SignalScan::most] = {};
  };
  template <Isa>
  Books by_planes(SignalScan& scan) const;
  template <Isa>
  Books by_trades(SignalScan& scan) const;

  std::shared_ptr<const Samples> samples_;
  AlignedVector<std::array<Prices, 2>> prices_;  // (samples + 1) of long, short
  double commission_, idle_;

  // Where no trade's result needs rounding, it is the sum of what each of its samples gains, less
  // what its entry costs. The time then does not depend on the number of trades.
  bool linear_;
  BitPlanes<2> gains_;  // of a long, of a short
  BitPlanes<1> costs_;
};

}  // namespace nt::mlp
