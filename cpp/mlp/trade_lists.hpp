// With a fixed volume, the money of a trade does not depend on the trades before it. So all short
// trades are worked out once, and each candidate looks its trades up.
#pragma once

#include <algorithm>

#include "broker/course.hpp"

namespace nt::mlp {

// One list of numbers for each entry. Its places are:
//   need    the greatest need of its trades, or -1 if the entry is refused
//   end     the half bars from the entry to the end of the course
//   paid    what the entry pays; it is followed by what the exit makes after 1, 2, ... bars
// A list may then have the curves of its longest trade, for a balance of 0.
class TradeLists {
 public:
  TradeLists() = default;
  // `curves` is 0 for none, 1 for the closes, or 2 for the closes and the lows.
  TradeLists(std::size_t entries, std::size_t longest, std::size_t curves)
      : longest_(std::min(longest, most_bars)), curves_(curves) {
    while (longest_ > 0 && entries * width() * sizeof(double) > most_bytes) --longest_;
    if (longest_ > 0) numbers_.resize(entries * width());
  }

  // In bars. It is 0 if there are too many entries to list.
  std::size_t longest() const { return longest_; }

  // Lists the trades that close no later than this one.
  void fill(std::size_t entry, LoneTrade trade, const Courses& courses) {
    double* list = &numbers_[entry * width()];
    std::fill_n(list, width(), 0.0);
    if (trade.course.entry == 0) {
      list[need] = -1;
      return;
    }
    list[end] = static_cast<double>(std::min(trade.course.end - 2 * trade.bar, 2 * longest_ + 1));
    Amounts amounts{};
    for (std::size_t held = 1, most = std::min(longest_, trade.stop - trade.bar); held <= most;
         ++held) {
      trade.stop = trade.bar + held;
      amounts = courses.amounts(trade);
      list[need] = std::max(list[need], amounts.need);
      list[paid] = amounts.paid, list[paid + held] = amounts.made;
    }
    if (curves_ == 0) return;
    thread_local HeldCurve curve;
    curve.clear(longest_ + 1);
    curve.add<true>(trade, amounts, 0, courses.quotes());
    std::ranges::copy(curve.closes(), list + curve_place(0));
    if (curves_ == 2) std::ranges::copy(curve.lows(), list + curve_place(1));
  }

  // Adds the trade that opens at `bar` and that an order closes `held` bars later.
  template <std::size_t curves>
  void add(std::size_t entry, std::size_t bar, std::size_t held, Totals& totals,
           HeldCurve& curve) const {
    const double* list = &numbers_[entry * width()];
    if (list[need] < 0) return;
    const double before = totals.balance;
    totals.add(list[paid], list[paid + held], list[need]);
    if constexpr (curves > 0) {
      const auto ending = static_cast<std::size_t>(static_cast<int>(list[end]));
      const std::size_t last = std::min(ending / 2, held);
      const auto [closes, lows] = curve.extend(bar, bar + last);
      // Copying the whole curve avoids a branch. Later trades overwrite the surplus.
      for (std::size_t i = 0; i <= longest_; ++i) {
        closes[i] = before + list[curve_place(0) + i];
        if constexpr (curves == 2) lows[i] = before + list[curve_place(1) + i];
      }
      closes[last] = totals.balance;
      if (curves == 2 && ending > 2 * held) lows[last] = totals.balance;
    }
  }

  static constexpr std::size_t most_bars = 16;

 private:
  static constexpr std::size_t most_bytes = 1 << 25;
  static constexpr std::size_t need = 0, end = 1, paid = 2;

  std::size_t curve_place(std::size_t curve) const { return paid + (1 + curve) * (longest_ + 1); }
  std::size_t width() const { return curve_place(curves_); }

  std::size_t longest_ = 0, curves_ = 0;
  LargeVector<double> numbers_;  // (entries, width)
};

}  // namespace nt::mlp
