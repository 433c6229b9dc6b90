// In most bars and ticks, nothing happens to a book. This file skips many of them at once.
#include <algorithm>
#include <array>
#include <cmath>

#include "broker/book.hpp"

namespace nt {

void Book::advance(std::size_t stop) {
  while (bar_ < stop) {
    pass_quiet_bars(stop);
    if (bar_ < stop) close_bar();
  }
}

void Book::pass_quiet_bars(std::size_t stop) {
  if (is_idle()) return pass_flat_bars(stop);
  if (positions_.size() > 1 || !orders_.empty() || positions_[0].trailing != 0 ||
      quotes_->has_finer() || own_.ruined() || own_.has_rules()) {
    return;
  }
  if (positions_[0].side < 0) {
    journal_ ? pass_calm_bars<true, true>(stop) : pass_calm_bars<false, true>(stop);
  } else {
    journal_ ? pass_calm_bars<true, false>(stop) : pass_calm_bars<false, false>(stop);
  }
}

// Skips the ticks that trigger no stop and no order, and values the positions only at the worst of
// these ticks. If the worst tick is near a stop-out, it does nothing and returns false.
bool Book::pass_calm_ticks() {
  std::array<double, 2> least{-infinity, -infinity}, most{infinity, infinity};  // bid, ask
  std::array<double, 2> weights{};
  double expiry = infinity;
  const auto stop_at = [&](bool of_ask, bool above, double level) {
    above ? most[of_ask] = std::min(most[of_ask], level)
          : least[of_ask] = std::max(least[of_ask], level);
  };
  for (const Position& held : positions_) {
    stop_at(held.side < 0, held.side < 0, held.stop_loss);
    stop_at(held.side < 0, held.side > 0, held.take_profit);
    if (held.trailing > 0) {
      if (std::isinf(held.stop_loss)) return true;
      stop_at(held.side < 0, held.side > 0, held.stop_loss + held.sign() * (held.trailing + 1));
    }
    weights[held.side < 0] += held.sign() * static_cast<double>(held.steps);
  }
  for (const Order& order : orders_) {
    const auto& [stop, limit, expires] = order.trigger;
    stop_at(order.side > 0, (order.side > 0) == (stop > 0), stop > 0 ? stop : limit);
    expiry = std::min(expiry, expires);
  }

  std::size_t part = part_, worst = part_;
  for (double least_worth = infinity; part < parts_end_; ++part) {
    const Quote tick = quotes_->tick(part);
    const double bid = tick.open, ask = bid + tick.spreads.open;
    if (bid <= least[0] || bid >= most[0] || ask <= least[1] || ask >= most[1] ||
        static_cast<double>(tick.time) >= expiry) {
      break;
    }
    const double worth = weights[0] * bid + weights[1] * ask;
    if (worth < least_worth) least_worth = worth, worst = part;
  }
  if (part == part_) return true;
  const Quote tick = quotes_->tick(worst);
  const double equity = booked_ + floating_at(tick.open, tick.spreads.open), margin = own_margin();
  if (equity < 1.01 * quotes_->terms().stop_out * margin + 100) return false;
  if (journal_) journal_->note_margin_level(equity, margin);
  worst_ = std::min(worst_, equity);
  part_ = part;
  return true;
}

void Book::pass_flat_bars(std::size_t stop) {
  if (journal_) {
    const std::size_t size = journal_->equity.size() + stop - bar_;
    journal_->steps.resize(size, 0);
    journal_->worst_equity.resize(size, booked_);
    journal_->equity.resize(size, booked_);
  }
  bar_ = stop;
  opened_ = false;
}

// Does what close_bar() would for a lone position, for as long as the price keeps clear of its
// stops and of a stop-out. Of the money that stands between the account and a stop-out, half is
// set aside for the price and half for swap.
template <bool recording, bool is_short>
void Book::pass_calm_bars(std::size_t stop) {
  const Quotes& quotes = *quotes_;
  const Position& position = positions_[0];
  const double balance = booked_, side = position.sign();
  const double cushion =
      (balance + position.swap - quotes.terms().stop_out * position.margin - 1) / 2;
  if (cushion <= 0) return;
  const double exposure = static_cast<double>(position.steps) * quotes.most_cents_per_point();
  double last_safe = position.stop_loss;
  if (side * (position.entry - last_safe) * exposure > cushion) {
    last_safe = position.entry - side * cushion / exposure;
    if (position.reaches_take_profit(last_safe)) return;
  }
  const double least = std::min(last_safe, position.take_profit);
  const double most = std::max(last_safe, position.take_profit);
  const auto is_calm = [&](double price) { return least < price && price < most; };
  const double least_swap = position.swap - cushion;

  std::size_t row = 0;  // of the journal
  if constexpr (recording) {
    row = journal_->equity.size();
    journal_->resize(row + stop - bar_);
  }
  const std::size_t unpaid = bar_ + opened_;
  double swap = position.swap, least_equity = infinity;
  std::size_t bar = bar_;
  for (; bar < stop; ++bar) {
    double low = quotes.low(bar), high = quotes.high(bar);
    if constexpr (is_short) {
      const Spreads& spreads = quotes.spreads(bar);
      low += spreads.low, high += spreads.high;
      // A wider spread at the open can put that ask above the others.
      if (spreads.open != spreads.high && !is_calm(quotes.open(bar) + spreads.open)) break;
    }
    if (low <= least || high >= most) break;
    if (quotes.nights(bar) != 0 && bar >= unpaid) {
      const double owed =
          swap + quotes.swap_cents(static_cast<int>(position.side), position.steps, bar);
      if (owed < least_swap) break;
      swap = owed;
    }
    if constexpr (recording) {
      const auto equity = [&](double price) {
        return balance + swap + profit_of(position, position.steps, price, quotes, bar);
      };
      const double worst = equity(is_short ? high : low);
      const double closing = equity(quotes.closing_price(is_short ? -1 : 1, bar));
      least_equity = std::min(least_equity, worst);
      journal_->steps[row] = side * static_cast<double>(position.steps);
      journal_->worst_equity[row] = worst;
      journal_->equity[row++] = closing;
    }
  }
  if constexpr (recording) {
    journal_->resize(row);
    journal_->note_margin_level(least_equity, position.margin);
  }
  positions_[0].swap = swap;
  opened_ &= bar == bar_;
  bar_ = bar;
}

}  // namespace nt
