// Positions and orders, and what a broker accepts of them. The units are those of quotes.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "broker/quotes.hpp"
#include "runtime/archive.hpp"

namespace nt {

// Distances in points from the entry price; 0 for none.
struct Stops {
  double loss = 0, profit = 0, trailing = 0;
  double risk = 0;  // if not 0, the volume is that which loses this share of the equity at the stop
};

struct Position {
  std::int64_t ticket;  // the number of the symbol's deal that opened it
  std::int64_t time;    // of that deal
  std::int64_t side, steps;
  double entry;
  double stop_loss, take_profit;  // prices, infinitely far if there is none
  double trailing;                // the stop loss follows the best price at this distance, if not 0
  double swap, margin;
  // It was filled inside the present bar on a move against it, so that the bar's best price may
  // have come before it.
  bool late = false;

  double sign() const { return static_cast<double>(side); }
  bool reaches_stop_loss(double price) const { return sign() * (price - stop_loss) <= 0; }
  bool reaches_take_profit(double price) const { return sign() * (price - take_profit) >= 0; }
  // The price, but no farther than the stops.
  double capped(double price) const {
    return std::min(std::max(price, std::min(stop_loss, take_profit)),
                    std::max(stop_loss, take_profit));
  }
  // Its stop loss after a bar with this best price.
  double trailed(double best) const {
    const double level = best - sign() * trailing;
    return trailing > 0 && !reaches_stop_loss(level) ? level : stop_loss;
  }

  void state(Archive& archive) {
    archive("ticket", ticket);
    archive("time", time);
    archive("side", side);
    archive("steps", steps);
    archive("entry", entry);
    archive("stop_loss", stop_loss);
    archive("take_profit", take_profit);
    archive("trailing", trailing);
    archive("swap", swap);
    archive("margin", margin);
  }
};

// When an order fills: at once, or at a stop price, a limit price, or the one and then the other.
struct Trigger {
  double stop = 0, limit = 0;  // prices; 0 for none
  double expires = infinity;   // a time

  bool pending() const { return stop > 0 || limit > 0; }
  double price() const { return limit > 0 ? limit : stop; }
};

struct Order {
  std::int64_t side, steps;
  double stop_loss, take_profit, trailing;  // as its position will have them
  Trigger trigger{};
  std::int64_t ticket = 0;  // while it waits

  void state(Archive& archive) {
    archive("side", side);
    archive("steps", steps);
    archive("stop_loss", stop_loss);
    archive("take_profit", take_profit);
    archive("trailing", trailing);
    archive("stop", trigger.stop);
    archive("limit", trigger.limit);
    archive("expires", trigger.expires);
    archive("ticket", ticket);
  }
};

// What became of an order. Any but `done` changed nothing.
enum class Outcome {
  done,
  volume_too_small,
  volume_too_large,
  no_margin,
  invalid_stops,
  ruined,
  invalid_price,
  ended,  // by a prop firm's rule
};
constexpr std::size_t outcome_count = 8;

// The market and the broker's limits at one moment: a bar's open in a test, or now.
struct Conditions {
  double bid, spread, slippage;
  double stops_level;  // the least distance of a stop or a pending order, at least 1
  std::int64_t min_steps, max_steps;
  // These count only where a volume follows from a risk.
  double equity = 0;
  double step_cents = 0;         // what a point makes on one lot step at the bid
  bool account_in_base = false;  // so that this falls as the price rises

  double entry_price(std::int64_t side) const { return bid + spreads_to_close(-side) * spread; }
  double exit_price(std::int64_t side) const { return bid + spreads_to_close(side) * spread; }

  // An order with its stops as prices. With a risk, `steps` is ignored.
  Order order(std::int64_t side, std::int64_t steps, const Stops& stops,
              const Trigger& trigger = {}) const {
    const auto distance = [](double points) { return points > 0 ? round_cents(points) : infinity; };
    const auto sign = static_cast<double>(side);
    const double price = trigger.pending() ? trigger.price() : entry_price(side) + sign * slippage;
    const double loss = std::min(distance(stops.loss), distance(stops.trailing));
    const double stop_loss = price - sign * loss;
    return {side,
            stops.risk > 0 ? steps_at_risk(stops.risk, loss, stop_loss) : steps,
            stop_loss,
            price + sign * distance(stops.profit),
            stops.trailing > 0 ? distance(stops.trailing) : 0,
            trigger};
  }

  // Whether a position may have these stops while it is worth `price`.
  bool allow_stops(std::int64_t side, double price, double stop_loss, double take_profit) const {
    const auto sign = static_cast<double>(side);
    return sign * (price - stop_loss) >= stops_level && sign * (take_profit - price) >= stops_level;
  }

  // The broker's answer to an order, without the check of the margin.
  Outcome judge(const Order& order) const {
    if (order.steps < min_steps) return Outcome::volume_too_small;
    if (order.steps > max_steps) return Outcome::volume_too_large;
    double price = exit_price(order.side);
    if (const Trigger& trigger = order.trigger; trigger.pending()) {
      const auto sign = static_cast<double>(order.side);
      const double now = entry_price(order.side), before = trigger.stop > 0 ? trigger.stop : now;
      if ((trigger.stop > 0 && sign * (trigger.stop - now) < stops_level) ||
          (trigger.limit > 0 && sign * (before - trigger.limit) < stops_level)) {
        return Outcome::invalid_price;
      }
      price = trigger.price();
    }
    return allow_stops(order.side, price, order.stop_loss, order.take_profit)
               ? Outcome::done
               : Outcome::invalid_stops;
  }

 private:
  std::int64_t steps_at_risk(double risk, double loss, double stop_loss) const {
    const double per_point = account_in_base ? step_cents * bid / stop_loss : step_cents;
    const double steps = risk * equity / (loss * per_point) * rounding_stretch;
    return steps > 0 ? static_cast<std::int64_t>(std::min(steps, static_cast<double>(max_steps)))
                     : 0;
  }
};

}  // namespace nt
