// Bars priced for one symbol and one set of costs: everything that an account looks up.
//
// Prices are whole points and money is whole cents of the account's currency. Both are held in
// doubles, where their sums are exact. A side is +1 (long, buy) or -1 (short, sell), and a volume
// is a number of lot steps.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "runtime/hints.hpp"
#include "runtime/large.hpp"

namespace nt {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double most_points = 1e14;  // of a price or a distance, so that sums stay exact

// 16 units in the last place, which carry a half that binary noise left just short over the line.
constexpr double rounding_stretch = 1 + 0x1p-48;

// The nearest whole number, halves away from zero, for a double or a vector of them.
template <class Number>
inline Number round_cents(Number cents) {
  constexpr double drop_fraction = 0x1.8p52;
  return (cents * rounding_stretch + drop_fraction) - drop_fraction;
}

// The whole lot steps in a volume of either sign, rounded down. The allowance keeps 0.29 lots at
// 29 steps, even as a float32.
inline std::int64_t whole_steps(double lots, double steps_per_lot) {
  const double steps = std::abs(lots) * steps_per_lot;
  return static_cast<std::int64_t>(std::min(steps + std::min(steps * 1e-7, 0.1), 1e15));
}

// 1 for a short, which closes at the ask, and 0 for a long. A comparison would become a branch.
inline double spreads_to_close(std::int64_t side) { return static_cast<double>((1 - side) >> 1); }

enum class SwapUnit { points, money, percent };

// The symbol's contract and the account's conditions.
struct Terms {
  double points_per_price = 1e5;  // of the bars as they are written
  double price_scale = 1;         // written price / real price
  double contract = 1e5;          // units per lot
  double lot_step = 0.01;
  std::int64_t min_steps = 1, max_steps = 10'000;
  bool account_in_base = false;  // the account's currency is the symbol's base, not its quote

  double spread_floor = 0;                           // points; or, if more,
  double spread_fraction = 0;                        // this share of the open
  double rollover_floor = 0, rollover_fraction = 0;  // the same just after the rollover
  double slippage = 0;                               // points, on market orders
  double entry_commission = 0, exit_commission = 0;  // money per lot
  double commission_fraction = 0;                    // of each deal's worth
  SwapUnit swap_unit = SwapUnit::points;
  double long_swap = 0, short_swap = 0;  // per lot and night, or percent a year; a cost is negative
  int triple_swap_day = 2;               // Monday is 0; -1 in a market that never closes

  double deposit = 0;  // money
  double leverage = 100;
  double lot_margin = 0;   // in the quote currency; if not 0, the leverage does not count
  double stop_out = 0.5;   // of the margin
  double stops_level = 1;  // the least distance of a stop, in points
  bool hedging = true;
};

// How long after midnight the trading day begins, for each week from a Sunday on. If it is empty,
// that is at midnight.
struct Rollovers {
  std::int64_t first_sunday = 0;
  std::span<const std::int64_t> offsets{};

  std::int64_t offset_at(std::int64_t time) const;
};

// Bid prices as they are written. `spread` (points) may be empty; so may `rate`, the worth of one
// unit of the quote currency in the account's when each bar opens.
struct BarColumns {
  std::span<const std::int64_t> time;
  std::span<const double> open, high, low, close, spread, rate;
  std::int64_t timeframe;  // seconds
  Rollovers rollovers{};
  // Empty, or the real spreads in points at the open, high, low and close. They take the place of
  // all others, unless they are NaN.
  std::array<std::span<const double>, 4> quoted_spreads{};
};

// How many points the ask is above each of a bar's bid prices.
struct Spreads {
  float open, high, low, close;
};

// Ticks as they are written. They are read in place, and `owner` keeps their memory.
struct Ticks {
  std::span<const std::int64_t> milliseconds;
  std::span<const double> bid, ask;
  double least_spread = 0, most_spread = infinity;  // points
  std::shared_ptr<const void> owner{};
};

// One bar's bid prices, or a tick's.
struct Quote {
  std::int64_t time;
  double open, high, low, close;
  Spreads spreads;
};

class Quotes {
 public:
  // `finer` are shorter bars of the same market, which settle the order of events inside a bar.
  Quotes(const BarColumns& bars, const Terms& terms, std::shared_ptr<const Quotes> finer = {});
  // The same with ticks, which also give each bar its first and last bid and ask.
  Quotes(const BarColumns& bars, const Terms& terms, Ticks ticks);
  Quotes(const Quotes&) = delete;

  const Terms& terms() const { return terms_; }
  std::size_t size() const { return open_.size(); }
  // From the first open to the close of that many bars, at least one.
  double seconds(std::size_t bars) const {
    return static_cast<double>(time_[bars - 1] + timeframe_ - time_[0]);
  }
  double deposit_cents() const { return round_cents(terms_.deposit * 100); }
  std::span<const std::int64_t> times() const { return time_; }
  std::int64_t time(std::size_t bar) const { return time_[bar]; }
  // When its first price came: that of its first tick, if that is known.
  std::int64_t opening_time(std::size_t bar) const {
    if (!has_ticks() || finer_ranges_[bar].last == 0) return time_[bar];
    return second_of(finer_ranges_[bar].first);
  }
  // A month or a week lasts until the next.
  std::int64_t end(std::size_t bar) const {
    const std::int64_t usual = time_[bar] + std::max<std::int64_t>(timeframe_, 1);
    if (bar + 1 == size()) return usual;
    return timeframe_ > 86'400 ? time_[bar + 1] : std::min(usual, time_[bar + 1]);
  }
  double open(std::size_t bar) const { return open_[bar]; }
  double high(std::size_t bar) const { return high_[bar]; }
  double low(std::size_t bar) const { return low_[bar]; }
  double close(std::size_t bar) const { return close_[bar]; }
  const Spreads& spreads(std::size_t bar) const { return spreads_[bar]; }
  Quote at(std::size_t bar) const {
    return {time_[bar], open_[bar], high_[bar], low_[bar], close_[bar], spreads_[bar]};
  }

  void prefetch(std::size_t bar) const {
    for (const auto* column : {&open_, &high_, &low_, &close_}) NT_PREFETCH(&(*column)[bar]);
    NT_PREFETCH(&time_[bar]);
    NT_PREFETCH(&spreads_[bar]);
    NT_PREFETCH(&nights_[bar]);
    if (!rate_.empty()) NT_PREFETCH(&rate_[bar]);
  }

  // Where a market order to buy (+1) or sell (-1) fills, at the open of `bar`.
  double fill(int order_side, std::size_t bar) const {
    const double above_bid = spreads_to_close(-order_side) * spreads_[bar].open;
    return open_[bar] + above_bid + order_side * terms_.slippage;
  }
  // What a position is worth at the close of `bar`, and gets if the test ends there.
  double closing_price(int side, std::size_t bar) const {
    return close_[bar] + spreads_to_close(side) * spreads_[bar].close;
  }
  // The lowest bid of `bar` for a long, and the highest ask for a short.
  double worst_price(int side, std::size_t bar) const {
    return (side > 0 ? low_ : high_)[bar] + spreads_to_close(side) * spreads_[bar].high;
  }

  // A trade's profit is round_cents(side * (exit - entry) * cents_per_point(steps, exit, bar)).
  double cents_per_point(std::int64_t steps, double exit, std::size_t bar) const {
    const double cents = static_cast<double>(steps) * step_cents_;
    if (terms_.account_in_base) return cents / exit;
    return rate_.empty() ? cents : cents * rate_[bar];
  }
  // No less than cents_per_point(1, price, bar) for any price of any bar.
  double most_cents_per_point() const { return most_cents_per_point_; }

  // The nights of swap that fall due on entering `bar`.
  int nights(std::size_t bar) const { return nights_[bar]; }
  // What those nights add to a position's result: a cost is negative.
  double swap_cents(int side, std::int64_t steps, std::size_t bar) const {
    if (nights_[bar] == 0) return 0;
    const double rate = (side > 0 ? long_swap_ : short_swap_) * nights_[bar];
    if (terms_.swap_unit == SwapUnit::money) return round_cents(rate * 100 * lots(steps));
    const double points = terms_.swap_unit == SwapUnit::points ? rate : rate * close_[bar - 1];
    return round_cents(points * cents_per_point(steps, close_[bar - 1], bar));
  }

  // Amounts to subtract: the commission per lot, and that on the worth of a deal.
  double entry_commission_cents(std::int64_t steps) const {
    return round_cents(terms_.entry_commission * 100 * lots(steps));
  }
  double exit_commission_cents(std::int64_t steps) const {
    return round_cents(terms_.exit_commission * 100 * lots(steps));
  }

  double fee_cents(std::int64_t steps, double price, std::size_t bar) const {
    if (terms_.commission_fraction == 0) return 0;
    return round_cents(price * cents_per_point(steps, price, bar) * terms_.commission_fraction);
  }
  // Both commissions together.
  double entry_cost_cents(std::int64_t steps, double price, std::size_t bar) const {
    return entry_commission_cents(steps) + fee_cents(steps, price, bar);
  }
  double exit_cost_cents(std::int64_t steps, double price, std::size_t bar) const {
    return exit_commission_cents(steps) + fee_cents(steps, price, bar);
  }

  double margin_cents(std::int64_t steps, double entry, std::size_t bar) const {
    const double points = margin_points_ > 0 ? margin_points_ : entry;
    return round_cents(points * cents_per_point(steps, entry, bar) * margin_share_);
  }

  std::int64_t steps(double lots) const { return whole_steps(lots, steps_per_lot_); }
  double lots(std::int64_t steps) const { return static_cast<double>(steps) * terms_.lot_step; }

  // The finer bars or ticks inside `bar` are first .. last - 1: none if they miss a part of it.
  struct Range {
    std::size_t first = 0, last = 0;
  };
  bool has_finer() const { return !finer_ranges_.empty(); }
  Range finer_range(std::size_t bar) const { return has_finer() ? finer_ranges_[bar] : Range{}; }
  bool has_ticks() const { return !ticks_.bid.empty(); }
  Quote tick(std::size_t index) const {
    const double bid = round_cents(ticks_.bid[index] * terms_.points_per_price);
    const double ask = round_cents(ticks_.ask[index] * terms_.points_per_price);
    const auto spread =
        static_cast<float>(std::min(std::max(ask - bid, ticks_.least_spread), ticks_.most_spread));
    const std::int64_t time = second_of(index);
    return {time, bid, bid, bid, bid, {spread, spread, spread, spread}};
  }
  Quote finer(std::size_t part) const { return finer_ ? finer_->at(part) : tick(part); }
  // In milliseconds. A tick lasts one, so that it comes after an open at the same time.
  std::int64_t finer_end(std::size_t part) const {
    return finer_ ? 1'000 * finer_->end(part) : ticks_.milliseconds[part] + 1;
  }

 private:
  void make_columns(std::size_t count, bool with_rates);
  double price_bars(const BarColumns& bars, std::size_t first, std::size_t stop);
  void count_nights(const BarColumns& bars, std::size_t first, std::size_t stop);
  void widen_at_rollovers(const Rollovers& rollovers);
  void take_quoted_spreads(const BarColumns& bars);
  void match_finer(bool take_spreads);
  void match_ticks(std::size_t first_bar, std::size_t stop_bar);
  std::int64_t second_of(std::size_t tick) const {
    const std::int64_t moment = ticks_.milliseconds[tick];
    return moment / 1'000 - (moment % 1'000 < 0);
  }

  Terms terms_;
  std::int64_t timeframe_;
  LargeVector<std::byte> memory_;  // of all the columns, which together may fill huge pages
  std::span<std::int64_t> time_;
  std::span<double> open_, high_, low_, close_, rate_;
  std::span<Spreads> spreads_;
  bool has_spreads_;  // of the bars' own, and not only the floor
  std::span<std::uint16_t> nights_;
  double steps_per_lot_, margin_share_, margin_points_;  // so that an order needs no division
  double step_cents_, most_cents_per_point_, long_swap_, short_swap_;
  std::shared_ptr<const Quotes> finer_;
  Ticks ticks_{};
  std::vector<Range> finer_ranges_;
};

}  // namespace nt
