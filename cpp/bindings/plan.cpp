// A test's plan of orders and its rules, for an account that a real broker keeps.
#include "bindings/simulator.hpp"

namespace nt {
namespace {

// Ticket, side, steps, stop loss, take profit and trailing distance, and the best price of the bar
// that has just closed.
using PositionValues = std::tuple<std::int64_t, int, std::int64_t, double, double, double, double>;
using OrderValues = std::tuple<std::int64_t, int, TriggerValues>;  // after its ticket and side

// Each request as a tuple that begins with its name.
struct RequestList {
  const Conditions& now;
  py::list all{};

  void cancel(const Order& order) { all.append(py::make_tuple("cancel", order.ticket)); }
  void close(const Position& held, std::int64_t steps) {
    all.append(py::make_tuple("close", held.ticket, held.side, steps));
  }
  void modify(const Position& held, double stop_loss, double take_profit) {
    if (!now.allow_stops(held.side, now.exit_price(held.side), stop_loss, take_profit)) return;
    all.append(py::make_tuple("modify", held.ticket, held.side, stop_loss, take_profit));
  }
  void open(const Order& order) {
    const auto& [stop, limit, expires] = order.trigger;
    all.append(py::make_tuple("open", static_cast<int>(now.judge(order)), order.side, order.steps,
                              order.stop_loss, order.take_profit, stop, limit, expires));
  }
};

// A test moves a trailing stop after each bar, and closes at the next open if the price has passed
// it. A broker does neither by itself. Returns the positions that are left.
std::vector<Position> trail(const std::vector<PositionValues>& given, RequestList& requests) {
  std::vector<Position> positions;
  for (const auto& [ticket, side, steps, stop_loss, take_profit, trailing, best] : given) {
    Position held{ticket, 0, side, steps, 0, stop_loss, take_profit, trailing, 0, 0};
    const double price = requests.now.exit_price(side);
    if (held.trailed(best) != stop_loss) {
      held.stop_loss = held.trailed(best);
      if (held.reaches_stop_loss(price)) {
        requests.close(held, steps);
        continue;
      }
      const double nearest = price - side * requests.now.stops_level;
      held.stop_loss =
          side * std::max(side * stop_loss, std::min(side * held.stop_loss, side * nearest));
      if (held.stop_loss != stop_loss) requests.modify(held, held.stop_loss, take_profit);
    }
    positions.push_back(held);
  }
  return positions;
}

}  // namespace

void bind_plan(py::module_& module) {
  py::class_<Conditions>(module, "Conditions")
      .def(py::init<double, double, double, double, std::int64_t, std::int64_t, double, double,
                    bool>(),
           py::arg("bid"), py::arg("spread"), py::arg("slippage"), py::arg("stops_level"),
           py::arg("min_steps"), py::arg("max_steps"), py::arg("equity"), py::arg("step_cents"),
           py::arg("account_in_base"));

  // Returns the rule that this equity breaks, its limit, and the new peak for the total loss.
  // The rules have only one day here, which starts at the time 0.
  module.def("watch_rules",
             [](const Rules& rules, double deposit, double day_start, double peak, double equity) {
               Account account(deposit, &rules);
               account.set_peak(peak);
               account.add(day_start - deposit);
               account.note_time(0);
               account.watch(equity, equity, 0);
               const Ending& ending = account.ending();
               return std::tuple(static_cast<int>(ending.rule), ending.limit, account.peak());
             });

  module.def("plan_orders", [](int side, std::int64_t steps, const StopValues& stops, bool renew,
                               const std::vector<WishValues>& wished, bool repeated,
                               const std::vector<PositionValues>& held,
                               const std::vector<OrderValues>& waiting, const Conditions& now) {
    RequestList requests{now};
    std::vector<Order> orders;
    for (const auto& [ticket, order_side, trigger] : waiting) {
      orders.push_back({order_side, 0, 0, 0, 0, trigger_of(trigger), ticket});
    }
    const std::vector<Wish> wishes = wishes_of(wished);
    plan_orders({side, steps, stops_of(stops), repeated, renew, wishes}, trail(held, requests),
                orders, now, requests);
    return requests.all;
  });
}

}  // namespace nt
