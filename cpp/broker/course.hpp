// A shortcut for trainers, which test thousands of strategies with the same stops on the same bars.
//
// While money does not run short, the course of a lone position depends only on its first bar and
// its side. So a book trades each position once, and the strategies only add up the amounts.
#pragma once

#include <utility>
#include <vector>

#include "broker/book.hpp"
#include "broker/scores.hpp"

namespace nt {

// What a book did with a position that no order closed. Time is in half bars: 2 * bar is the open
// of that bar, and 2 * bar + 1 is the rest of the bar.
struct Course {
  static constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

  double entry = 0;         // 0 if the order was refused
  double exit = 0;          // at a stop, or at the last close
  double worst = 0;         // the worst price before that exit, in the same bar
  double reserve = 0;       // cents for each lot step that rule out a lack of margin
  std::size_t end = never;  // the half bar of that exit
};

// A position from the open of `bar`. An order closes it at the open of bar `stop`, unless its
// course has ended by then.
struct LoneTrade {
  const Course& course;
  int side;
  std::int64_t steps;
  std::size_t bar, stop;

  bool has_ended() const { return course.end <= 2 * stop; }
  std::size_t last_bar() const { return std::min(course.end / 2, stop); }
  double profit(double price, std::size_t at, const Quotes& quotes) const {
    return profit_of(side, course.entry, steps, price, quotes, at);
  }
};

// A trade's money, in cents.
struct Amounts {
  double paid, made;  // by its entry, and by its exit
  double swap;        // a part of `made`
  double need;        // with a greater balance before the trade, no margin rule can fire
};

class Courses {
 public:
  // The quotes must outlive it, and have no finer bars or ticks.
  explicit Courses(const Quotes& quotes);

  // Whether the worst price of each bar is known without a book: its lowest bid or highest ask.
  bool has_plain_bars() const { return plain_; }
  const Quotes& quotes() const { return quotes_; }

  // Lets a book open a position at `bar`, and follows the book up to the open of bar `stop`.
  // The stops must not trail.
  Course trace(std::size_t bar, int side, Stops stops, std::size_t stop) const;

  Amounts amounts(const LoneTrade& trade) const {
    const auto& [course, side, steps, bar, stop] = trade;
    const std::size_t last = trade.last_bar();
    const double exit = trade.has_ended() ? course.exit : quotes_.fill(-side, last);
    double swap = 0;
    for (std::size_t night = bars_[bar].nights; night < bars_[last].nights; ++night) {
      swap += quotes_.swap_cents(side, steps, night_bars_[night]);
    }
    const double paid = quotes_.entry_cost_cents(steps, course.entry, bar);
    const double made =
        swap + trade.profit(exit, last, quotes_) - quotes_.exit_cost_cents(steps, exit, last);
    const double need = static_cast<double>(steps) * course.reserve + std::abs(swap);
    return {paid, made, swap, paid + std::max(need, -made)};
  }

 private:
  // Of some bars: the lowest bid and the highest ask.
  struct Range {
    double lowest = infinity, highest = 0;

    void add(const Range& other) {
      lowest = std::min(lowest, other.lowest), highest = std::max(highest, other.highest);
    }
  };
  struct Bar {
    std::size_t nights;  // how many of night_bars_ come up to this bar
    Range onwards;       // of this bar and all later bars
  };

  std::size_t next_touch(const Position& position, std::size_t bar, std::size_t stop) const;

  const Quotes& quotes_;
  std::vector<Bar> bars_;
  std::vector<std::size_t> night_bars_;
  std::vector<std::vector<Range>> ranges_;  // of each bar, of each 8 bars, of each 64, and so on
  bool plain_ = true;
};

// The totals of an account whose trades follow each other.
struct Totals {
  double balance;
  double least_spare = infinity;  // of the balance over a trade's need
  std::int64_t trades = 0;
  Gross gross{};

  void add(double paid, double made, double need) {
    least_spare = std::min(least_spare, balance - need);
    balance += made - paid;
    ++trades;
    gross.add_entry(-paid), gross.add_exit(made);
  }
  // Whether a margin rule may have fired. Only a book knows the result then.
  bool in_doubt() const { return !(least_spare > 0); }
};

// The equity of such an account at each close, and its worst equity in each bar. A bar without a
// position is left out, because it repeats the close before it.
class HeldCurve {
 public:
  void clear(std::size_t bars) {
    closes_.resize(bars), lows_.resize(bars);
    size_ = 0, last_bar_ = Course::never;
  }
  std::span<const double> closes() const { return {closes_.data(), size_}; }
  std::span<const double> lows() const { return {lows_.data(), size_}; }

  // Adds the bars from `first` to `last`, and returns where their closes and lows belong.
  std::pair<double*, double*> extend(std::size_t first, std::size_t last) {
    const std::size_t place = size_ - (first == last_bar_);  // a trade closed at the same open
    size_ = place + last - first + 1, last_bar_ = last;
    return {&closes_[place], &lows_[place]};
  }

  // `balance` is that before the trade.
  template <bool with_lows>
  void add(const LoneTrade& trade, const Amounts& amounts, double balance, const Quotes& quotes) {
    const std::size_t last = trade.last_bar();
    auto [closes, lows] = extend(trade.bar, last);
    double money = balance - amounts.paid;
    for (std::size_t bar = trade.bar; bar < last; ++bar) {
      *closes++ = money + trade.profit(quotes.closing_price(trade.side, bar), bar, quotes);
      if constexpr (with_lows) {
        *lows++ = money + trade.profit(quotes.worst_price(trade.side, bar), bar, quotes);
      }
      money += quotes.swap_cents(trade.side, trade.steps, bar + 1);
    }
    *closes = balance - amounts.paid + amounts.made;
    if constexpr (with_lows) {
      const bool inside = trade.has_ended() && trade.course.end % 2;
      *lows = inside ? std::min(money + trade.profit(trade.course.worst, last, quotes), *closes)
                     : *closes;
    }
  }

 private:
  LargeVector<double> closes_, lows_;
  std::size_t size_ = 0, last_bar_ = Course::never;
};

}  // namespace nt
