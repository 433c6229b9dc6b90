// The report's figures that a trainer can also aim at. Money is in cents, and a figure that is
// undefined is NaN. Nothing here allocates.
#pragma once

#include <span>

#include "broker/journal.hpp"

namespace nt {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

inline double ratio(double numerator, double denominator) {
  return denominator != 0 ? numerator / denominator : undefined;
}

// Gross profit and loss. The loss is negative and holds the entry commissions too.
struct Gross {
  double profit = 0, loss = 0;

  void add_entry(double cents) { loss += cents; }
  void add_exit(double cents) {
    const double won = (cents + std::abs(cents)) / 2;  // std::max would become a branch
    profit += won, loss += cents - won;
  }
  double profit_factor() const;
};

Gross gross(std::span<const Deal> deals);

// Falls from the running peak: the deepest in money, and the steepest as a share of its peak.
struct Drawdown {
  double absolute = 0;  // below the deposit
  double maximal = 0, maximal_share = 0;
  double relative = 0, relative_share = 0;
};

// lows[i] is measured against the deposit and the closes before i.
Drawdown drawdown(double deposit, std::span<const double> closes, std::span<const double> lows);

// Mean over standard deviation of the log returns of `closes`, which span `seconds`, for a year.
double sharpe_ratio(double deposit, std::span<const double> closes, double seconds);
// The same for `all_closes`, from which some that repeat the close before them were left out.
double sharpe_ratio(double deposit, std::span<const double> closes, double seconds,
                    std::size_t all_closes);

// The profit over the maximal drawdown.
double recovery_factor(double deposit, std::span<const double> closes,
                       std::span<const double> lows);

// The same of a finished account whose journal began at the first bar of its quotes.
double recovery_factor(const Journal& journal, const Quotes& quotes);
double sharpe_ratio(const Journal& journal, const Quotes& quotes);

}  // namespace nt
