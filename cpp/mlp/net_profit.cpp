#include "mlp/net_profit.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/errors.hpp"

namespace nt::mlp {

NetProfit::NetProfit(std::shared_ptr<const Samples> samples, const Quotes& quotes,
                     std::int64_t steps, double idle)
    : samples_(std::move(samples)),
      prices_(samples_->size() + 1),
      commission_(quotes.entry_commission_cents(steps) + quotes.exit_commission_cents(steps)),
      idle_(idle) {
  double swaps[2] = {};
  for (std::size_t sample = 0; sample < samples_->size(); ++sample) {
    const std::size_t bar = samples_->bars()[sample], next = bar + 1;
    require(bar < quotes.size(), "The quotes are not those of the samples' bars.");
    const bool last = next == quotes.size();
    for (const int side : {1, -1}) {
      Prices &here = prices_[sample][side < 0], &after = prices_[sample + 1][side < 0];
      here.entry = quotes.fill(side, bar);
      after.exit = last ? quotes.closing_price(side, bar) : quotes.fill(-side, next);
      after.cents_per_point = side * quotes.cents_per_point(steps, after.exit, last ? bar : next);
      double& swap = swaps[side < 0];
      here.entry_swap = swap + quotes.fee_cents(steps, here.entry, bar);
      swap += last ? 0 : quotes.swap_cents(side, steps, next);
      after.exit_swap = swap - quotes.fee_cents(steps, after.exit, last ? bar : next);
    }
  }
  linear_ = is_linear();
  if (linear_) lay_out_planes();
}

// Whether every price is whole points, and a point is always the same whole cents.
bool NetProfit::is_linear() const {
  if (samples_->size() == 0) return false;
  const double rate = prices_[1][0].cents_per_point, whole_rate = round_cents(rate);
  double highest = 0;
  for (std::size_t sample = 0; sample < samples_->size(); ++sample) {
    for (const std::size_t side : {0, 1}) {
      const Prices &here = prices_[sample][side], &after = prices_[sample + 1][side];
      if (std::abs(after.cents_per_point) != rate || round_cents(here.entry) != here.entry ||
          round_cents(after.exit) != after.exit || std::abs(after.exit_swap) > 0x1p44) {
        return false;
      }
      highest = std::max({highest, here.entry, after.exit});
    }
  }
  // Binary noise in the rate must not add up to a rounded cent.
  return highest * (std::abs(rate - whole_rate) + rate * 0x1p-46) < 0.25;
}

void NetProfit::lay_out_planes() {
  for (std::size_t block = 0; block < samples_->blocks(); ++block) {
    BitPlanes<2>::Row gains[block_rows];
    BitPlanes<1>::Row costs[block_rows];
    const std::size_t rows = samples_->rows(block);
    for (std::size_t row = 0; row < rows; ++row) {
      const auto &here = prices_[block * block_rows + row], &after = (&here)[1];
      // What a position saves by being held instead of closed and opened again.
      const double cost = round_cents((here[0].entry - here[1].entry) * after[0].cents_per_point) +
                          (here[0].entry_swap - here[0].exit_swap);
      costs[row] = {static_cast<std::int64_t>(cost)};
      for (const std::size_t side : {0, 1}) {
        gains[row][side] = static_cast<std::int64_t>(trade_cents(here[side], after[side]) + cost);
      }
    }
    gains_.add_block({gains, rows});
    costs_.add_block({costs, rows});
  }
}

void NetProfit::evaluate(std::span<const double> candidates, std::span<double> values) const {
  in_groups(*samples_, candidates, values,
            [&](auto group, auto its_values) { score_group(group, its_values); });
}

void NetProfit::score_group(std::span<const double> candidates, std::span<double> values) const {
  SignalScan scan(*samples_, candidates);
  const auto add_up = [&](auto isa) {
    return linear_ ? by_planes<isa()>(scan) : by_trades<isa()>(scan);
  };
  const Books books = dispatch(add_up, integer_isa());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double commission = double(books.trades[i]) * commission_;
    values[i] = books.trades[i] > 0 ? (books.cents[i] - commission) / 100 : idle_;
  }
}

}  // namespace nt::mlp
