// A book's pending orders. A bar does not tell in which order its prices came, and wherever that
// matters, the worse case counts.
#include <algorithm>
#include <cmath>

#include "broker/book.hpp"

namespace nt {
namespace {

// A bar's entry or exit prices for one side, multiplied by the side, so that higher is better.
struct Path {
  double open, top, bottom, close;

  Path(const Quote& quote, std::int64_t side, bool of_asks) {
    const auto sign = static_cast<double>(side);
    const auto price = [&](double bid, float spread) { return sign * (bid + of_asks * spread); };
    const double high = price(quote.high, quote.spreads.high);
    const double low = price(quote.low, quote.spreads.low);
    open = price(quote.open, quote.spreads.open), close = price(quote.close, quote.spreads.close);
    top = std::max({high, low, close}), bottom = std::min({high, low, close});
  }
};

}  // namespace

Outcome Book::change(std::size_t index, const Order& order) {
  const Outcome outcome = conditions().judge(order);
  if (outcome != Outcome::done) return reject(outcome);
  const std::int64_t ticket = orders_[index].ticket;
  (orders_[index] = order).ticket = ticket;
  return outcome;
}

void Book::cancel(std::size_t index) {
  orders_.erase(orders_.begin() + static_cast<std::ptrdiff_t>(index));
  ++tally_.pending.cancelled;
}

// An order that lacks the margin is dropped. Returns whether a position was opened.
bool Book::fill(const Order& order, double price, const Mark& mark) {
  if (account().ended() || account().ruined()) return false;
  const double slippage = order.trigger.limit > 0 ? 0 : quotes_->terms().slippage;
  const std::int64_t entries = tally_.deals - tally_.trades;
  const Outcome outcome = enter(order, price + static_cast<double>(order.side) * slippage, mark);
  tally_.pending.filled += outcome == Outcome::done;
  return tally_.deals - tally_.trades > entries;
}

// At one price: an open or a tick. The oldest order goes first.
void Book::fill_orders_at(const Mark& mark) {
  for (std::size_t index = 0; index < orders_.size();) {
    Trigger& trigger = orders_[index].trigger;
    const auto sign = static_cast<double>(orders_[index].side);
    const double price = mark.bid + spreads_to_close(-orders_[index].side) * mark.spread;
    const bool expired = static_cast<double>(mark.time) >= trigger.expires;
    const bool stopped = trigger.stop > 0 && sign * (price - trigger.stop) >= 0;
    if (stopped && trigger.limit > 0) trigger.stop = 0;
    const bool reached =
        trigger.limit > 0 ? trigger.stop == 0 && sign * (price - trigger.limit) <= 0 : stopped;
    if (!expired && !reached) {
      ++index;
      continue;
    }
    const Order order = orders_[index];
    orders_.erase(orders_.begin() + static_cast<std::ptrdiff_t>(index));
    tally_.pending.expired += expired;
    if (!expired && fill(order, price, mark)) fill_gaps(mark);
  }
}

// The order that is nearest to the open goes first, and each fills at its own price.
void Book::fill_orders_inside(const Quote& quote, std::int64_t end) {
  struct Reached {
    Order order;
    double bid;
    bool stopped;  // its stop was reached in this bar
  };
  std::vector<Reached> reached;
  for (std::size_t index = 0; index < orders_.size();) {
    Order& order = orders_[index];
    Trigger& trigger = order.trigger;
    const auto sign = static_cast<double>(order.side);
    const Path entries(quote, order.side, order.side > 0), exits(quote, order.side, order.side < 0);
    const double level = sign * trigger.price(), stop_loss = sign * order.stop_loss;
    const bool stopped = trigger.stop > 0 && entries.top >= sign * trigger.stop;
    bool fills =
        trigger.limit > 0 ? (stopped || trigger.stop == 0) && entries.bottom <= level : stopped;
    // It may have expired first, or its limit may have been reached only before its stop. It then
    // fills if that loses money.
    const bool expires = trigger.expires < static_cast<double>(end);
    if (fills && (expires || (stopped && trigger.limit > 0 && entries.close > level))) {
      unclear_ = true;
      const bool wins = (trigger.limit > 0 ? exits.close : exits.top) >= sign * order.take_profit;
      fills = exits.bottom <= stop_loss || (exits.close < level && !wins);
    }
    if (stopped && trigger.limit > 0) trigger.stop = 0;
    if (!fills) {
      ++index;
      continue;
    }
    reached.push_back(
        {order, trigger.price() - spreads_to_close(-order.side) * quote.spreads.close, stopped});
    orders_.erase(orders_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  std::ranges::stable_sort(reached, {},
                           [&](const Reached& one) { return std::abs(one.bid - quote.open); });
  for (const auto& [order, bid, stopped] : reached) {
    if (!quotes_->terms().hedging && !positions_.empty()) fill_stops_before(bid, quote);
    const Mark mark{quote.time, bid, quote.spreads.close};
    if (!fill(order, order.trigger.price(), mark)) continue;
    Position& position = positions_.back();
    const double worth = bid + spreads_to_close(order.side) * mark.spread;
    if (position.reaches_stop_loss(worth)) {  // it lies inside the spread
      exit(positions_.size() - 1, position.steps, {quote.time, worth, Reason::stop_loss});
      continue;
    }
    position.late = order.trigger.limit > 0;
    // Its stop loss may have been reached only before its stop was.
    const Path exits(quote, order.side, order.side < 0);
    const double stop_loss = position.sign() * position.stop_loss;
    unclear_ |= stopped && exits.bottom <= stop_loss && exits.close > stop_loss;
  }
}

// On a netting account a fill at `bid` changes the position, so its stops are settled first: the
// stop loss unless the order lies on the way to it, and the take profit if that lies on the way to
// the order.
void Book::fill_stops_before(double bid, const Quote& quote) {
  const Position& position = positions_[0];
  const double sign = position.sign();
  const Path exits(quote, position.side, position.side < 0);
  const double price = sign * (bid + spreads_to_close(position.side) * quote.spreads.close);
  const double stop_loss = sign * position.stop_loss;
  if (exits.bottom <= stop_loss && !(stop_loss < price && price <= exits.open)) {
    unclear_ |= price > exits.open;
    exit(0, position.steps, {quote.time, position.stop_loss, Reason::stop_loss});
  } else if (!position.late && price >= sign * position.take_profit) {
    exit(0, position.steps, {quote.time, position.take_profit, Reason::take_profit});
  }
}

}  // namespace nt
