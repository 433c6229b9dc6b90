#include "broker/scores.hpp"

#include <algorithm>
#include <cmath>

namespace nt {
namespace {

constexpr double year = 365.25 * 86'400;

// log(after / before). Equity seldom moves far in one bar, and then four terms of the series of
// 2 atanh(z) are exact to the last digit.
double log_return(double before, double after) {
  const double z = (after - before) / (after + before), square = z * z;
  if (square > 1e-4) return std::log(after / before);
  return z * (2 + square * (2.0 / 3 + square * (2.0 / 5 + square * (2.0 / 7))));
}

}  // namespace

double Gross::profit_factor() const { return ratio(profit, std::abs(loss)); }

Gross gross(std::span<const Deal> deals) {
  Gross sums;
  for (const Deal& deal : deals) {
    deal.reason == Reason::entry ? sums.add_entry(deal.cents()) : sums.add_exit(deal.cents());
  }
  return sums;
}

Drawdown drawdown(double deposit, std::span<const double> closes, std::span<const double> lows) {
  Drawdown falls;
  double peak = deposit, lowest = deposit;
  for (std::size_t i = 0; i < closes.size(); ++i) {
    const double fall = peak - lows[i];
    if (fall > falls.maximal) {
      falls.maximal = fall;
      falls.maximal_share = fall / peak;
    }
    if (fall > falls.relative_share * peak && fall / peak > falls.relative_share) {
      falls.relative = fall;
      falls.relative_share = fall / peak;
    }
    lowest = std::min(lowest, lows[i]);
    peak = std::max(peak, closes[i]);
  }
  falls.absolute = deposit - lowest;
  return falls;
}

double sharpe_ratio(double deposit, std::span<const double> closes, double seconds) {
  return sharpe_ratio(deposit, closes, seconds, closes.size());
}

double sharpe_ratio(double deposit, std::span<const double> closes, double seconds,
                    std::size_t all_closes) {
  double before = deposit, sum = 0, squares = 0;
  for (const double close : closes) {
    if (close <= 0) return undefined;
    const double change = log_return(before, close);
    sum += change;
    squares += change * change;
    before = close;
  }
  const auto count = static_cast<double>(all_closes);
  const double mean = ratio(sum, count), variance = squares / count - mean * mean;
  return variance > 0 ? mean * std::sqrt(ratio(count * year, seconds * variance)) : undefined;
}

double recovery_factor(double deposit, std::span<const double> closes,
                       std::span<const double> lows) {
  if (closes.empty()) return undefined;
  // drawdown() finds the same fall, but its other figures make it slower.
  double peak = deposit, deepest = 0;
  for (std::size_t i = 0; i < closes.size(); ++i) {
    deepest = std::max(deepest, peak - lows[i]);
    peak = std::max(peak, closes[i]);
  }
  return ratio(closes.back() - deposit, deepest);
}

double recovery_factor(const Journal& journal, const Quotes& quotes) {
  return recovery_factor(quotes.deposit_cents(), journal.equity, journal.worst_equity);
}

double sharpe_ratio(const Journal& journal, const Quotes& quotes) {
  if (journal.equity.empty()) return undefined;
  return sharpe_ratio(quotes.deposit_cents(), journal.equity,
                      quotes.seconds(journal.equity.size()));
}

}  // namespace nt
