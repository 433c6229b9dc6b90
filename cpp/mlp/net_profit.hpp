// The net profit of a whole population, fused with its networks.
//
// This is the one shortcut past the broker. It knows market orders of one volume and no margin
// rule, and within that it gives the back-test's figure to the cent.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "market/quotes.hpp"
#include "mlp/samples.hpp"
#include "optimize/objective.hpp"

namespace nt::mlp {

class NetProfit : public Objective {
 public:
  // What one side's trades meet at a sample, in points and cents.
  struct Prices {
    double entry;            // for a position that opens at it
    double exit;             // for one that was last held in the sample before it
    double cents_per_point;  // of that exit; negative for a short
    double swap;             // of a position held in every sample before it
  };

  // `idle` is the value of a candidate that never trades.
  NetProfit(std::shared_ptr<const Samples> samples, const Quotes& quotes, std::int64_t steps,
            double idle);

  std::size_t dimensions() const override { return samples_->design().network.weight_count(); }
  void evaluate(std::span<const double> candidates, std::span<double> values) const override;

  std::span<const std::array<Prices, 2>> prices() const { return prices_; }
  double commission() const { return commission_; }  // cents for each trade

 private:
  void score_group(std::span<const double> candidates, std::span<double> values) const;

  std::shared_ptr<const Samples> samples_;
  AlignedVector<std::array<Prices, 2>> prices_;  // (samples + 1) of long, short
  double commission_, idle_;
};

}  // namespace nt::mlp
