#include "bindings/simulator.hpp"

#include <pybind11/functional.h>

#include <cmath>
#include <optional>

#include "bindings/archive.hpp"

namespace nt {
namespace {

Grid grid(const Strided& array, const Strided& like) {
  constexpr auto item = static_cast<py::ssize_t>(sizeof(double));
  require(array.ndim() == 2 && like.ndim() == 2 && array.shape(0) == like.shape(0) &&
              array.shape(1) == like.shape(1) && array.strides(0) % item == 0 &&
              array.strides(1) % item == 0,
          "Lots and stops must be aligned arrays of one shape, (bars, columns).");
  return {array.data(), array.strides(0) / item, array.strides(1) / item};
}

// An array that takes the vector's memory over.
template <class T>
Array<T> adopt(LargeVector<T>& values) {
  auto owned = std::make_unique<LargeVector<T>>(std::move(values));
  const std::span<const T> kept = *owned;
  const py::capsule owner(owned.release(),
                          [](void* vector) { delete static_cast<LargeVector<T>*>(vector); });
  return Array<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), owner);
}

template <class Item>
std::size_t index_of(std::span<const Item> items, std::int64_t ticket, const std::string& what) {
  const auto found = std::ranges::find(items, ticket, &Item::ticket);
  if (found == items.end()) {
    throw InputError("No " + what + " has the ticket " + std::to_string(ticket) + ".");
  }
  return static_cast<std::size_t>(found - items.begin());
}

std::size_t position_index(const Simulator& simulator, std::int64_t ticket) {
  return index_of(simulator.opened().positions(), ticket, "open position");
}

std::size_t order_index(const Simulator& simulator, std::int64_t ticket) {
  return index_of(simulator.opened().orders(), ticket, "waiting order");
}

// Trades one bar, with the stops times `scale`. False, and nothing done, if a value is out of
// range.
bool step(Simulator& simulator, double lots, std::optional<double> loss,
          std::optional<double> profit, std::optional<double> trailing, bool renew, double scale) {
  bool valid = std::isfinite(lots);
  const auto distance = [&](std::optional<double> given) {
    const double points = given.value_or(0);
    if (points == 0 || std::isnan(points)) return 0.0;
    valid &= 1 <= points && points <= most_points;
    return std::max(points * scale, 1.0);
  };
  const Stops stops{distance(loss), distance(profit), distance(trailing)};
  if (!valid) return false;
  simulator.require_bars(1);
  const Holding target = Holding::of(lots, simulator.book().quotes());
  simulator.portfolio->step(simulator.symbol, target, stops, renew);
  return true;
}

py::tuple snapshot(const Simulator& simulator) {
  const Book& book = simulator.opened();
  py::list positions, orders;
  for (const Position& held : book.positions()) {
    positions.append(py::make_tuple(held.side * held.steps, held.entry, held.time,
                                    book.profit(held), held.swap, held.stop_loss, held.take_profit,
                                    held.ticket));
  }
  for (const Order& order : book.orders()) {
    orders.append(py::make_tuple(order.side * order.steps, order.trigger.stop, order.trigger.limit,
                                 order.stop_loss, order.take_profit, order.trigger.expires,
                                 order.ticket));
  }
  return py::make_tuple(book.balance(), book.equity(), book.margin(), positions, orders);
}

// If bars are left, this finishes a copy, so that the simulation can continue. After the last bar,
// it can be called only once.
py::tuple finish(Simulator& simulator) {
  const Book& own = simulator.book();
  const bool goes_on = own.bar() < own.quotes().size();
  require(!goes_on || simulator.portfolio->size() == 1,
          "A symbol of a portfolio has a result only after the last bar of all symbols.");
  Journal& kept = simulator.portfolio->journal(simulator.symbol);
  Journal journal = goes_on ? Journal(kept) : std::move(kept);
  require(journal.equity.size() == own.bar(), "The simulation is finished already.");
  Book book(own, &journal);
  book.finish();
  return report(book, journal);
}

void bind_portfolio(py::module_& module) {
  py::class_<Rules, std::shared_ptr<Rules>>(module, "Rules")
      .def(py::init([](double daily_loss, double total_loss, double target, int trailing,
                       const Array<std::int64_t>& day_starts) {
        const auto days = view(day_starts);
        return Rules{daily_loss,
                     total_loss,
                     target,
                     static_cast<Trailing>(trailing),
                     {days.begin(), days.end()}};
      }));

  py::class_<Portfolio, std::shared_ptr<Portfolio>>(module, "Portfolio")
      .def(py::init([](const std::vector<std::shared_ptr<Quotes>>& quotes,
                       std::optional<std::shared_ptr<Rules>> rules) {
        return std::make_shared<Portfolio>(
            std::vector<std::shared_ptr<const Quotes>>(quotes.begin(), quotes.end()),
            rules.value_or(nullptr));
      }))
      .def("trade",
           [](Portfolio& self) -> std::optional<std::size_t> {
             const LongCall long_call;
             const std::size_t late = self.trade();
             return late == Portfolio::nobody ? std::nullopt : std::optional(late);
           })
      .def("curve", [](Portfolio& self) {
        Portfolio::Curve& curve = self.curve();
        return py::make_tuple(adopt(curve.time), adopt(curve.worst_equity), adopt(curve.equity));
      });
}

}  // namespace

StopGrids stop_grids(const StopArrays& stops, double risk, const Strided& lots) {
  return {grid(stops[0], lots), grid(stops[1], lots), grid(stops[2], lots), risk};
}

TargetChanges changes_of(const Strided& lots, const Quotes& quotes, std::size_t row_offset) {
  const Grid targets = grid(lots, lots);
  const auto rows = static_cast<std::size_t>(lots.shape(0));
  const auto columns = static_cast<std::size_t>(lots.shape(1));
  const LongCall long_call;
  return {targets, rows, columns, quotes, row_offset};
}

py::tuple report(const Book& book, Journal& journal) {
  const Tally& tally = book.tally();
  const auto& [placed, filled, expired, cancelled, unclear] = tally.pending;
  const auto& [rule, time, equity, limit] = book.account().ending();
  return py::make_tuple(adopt(journal.deals), adopt(journal.steps), adopt(journal.worst_equity),
                        adopt(journal.equity), journal.margin_level_pct(), tally.ambiguous_bars,
                        tally.orders, book.account().ruined(),
                        py::make_tuple(placed, filled, expired, cancelled, unclear),
                        py::make_tuple(static_cast<int>(rule), time, equity, limit));
}

std::vector<Wish> wishes_of(const std::vector<WishValues>& given) {
  std::vector<Wish> wishes;
  for (const auto& [side, steps, stops, trigger, repeated, enters] : given) {
    wishes.push_back({side, steps, stops_of(stops), trigger_of(trigger), repeated, enters});
  }
  return wishes;
}

void bind_simulator(py::module_& module) {
  bind_portfolio(module);
  py::class_<Simulator>(module, "Simulator")
      .def(py::init([](std::shared_ptr<Portfolio> portfolio, std::size_t symbol,
                       std::function<void(std::size_t, std::size_t)> wait) {
        require(symbol < portfolio->size() && (wait || portfolio->size() == 1),
                "The portfolio has no such symbol, or it cannot wait for the others.");
        return Simulator{std::move(portfolio), symbol, std::move(wait)};
      }))
      .def_property_readonly("bar", &Simulator::cursor)
      .def("follow",
           [](Simulator& self, const Strided& lots, const StopArrays& stops, double risk,
              std::size_t row_offset) {
             const StopGrids levels = stop_grids(stops, risk, lots);
             require(lots.shape(1) == 1, "One account follows one column of lots.");
             const TargetChanges changes = changes_of(lots, self.book().quotes(), row_offset);
             self.require_bars(changes.rows());
             const LongCall long_call;
             self.portfolio->follow(self.symbol, changes, levels);
           })
      .def("step", &step)
      .def("aim",
           [](Simulator& self, int side, std::int64_t steps, const StopValues& stops, bool renew,
              const std::vector<WishValues>& wishes) {
             self.require_bars(1);
             self.portfolio->step(self.symbol, {side, steps}, stops_of(stops), renew,
                                  wishes_of(wishes));
           })
      .def("advance",
           [](Simulator& self, std::size_t count) {
             self.require_bars(count);
             self.portfolio->skip(self.symbol, count);
           })
      .def("open",
           [](Simulator& self, int side, std::int64_t steps, const StopValues& stops,
              const TriggerValues& trigger) {
             Book& book = self.opened();
             const Conditions now = book.conditions(true);
             return static_cast<int>(
                 book.send(now.order(side, steps, stops_of(stops), trigger_of(trigger))));
           })
      .def("close",
           [](Simulator& self, std::int64_t ticket, std::optional<std::int64_t> steps) {
             const std::size_t index = position_index(self, ticket);
             const std::int64_t held = self.book().positions()[index].steps;
             return static_cast<int>(self.book().close(index, steps.value_or(held)));
           })
      .def("modify",
           [](Simulator& self, std::int64_t ticket, std::optional<double> stop_loss,
              std::optional<double> take_profit) {
             const std::size_t index = position_index(self, ticket);
             const double none = self.book().positions()[index].sign() * infinity;
             return static_cast<int>(
                 self.book().modify(index, stop_loss.value_or(-none), take_profit.value_or(none)));
           })
      .def("change",  // what is not given stays, and the stops move with the price
           [](Simulator& self, std::int64_t ticket, std::optional<double> stop,
              std::optional<double> limit, std::optional<double> expires,
              std::optional<double> stop_loss, std::optional<double> take_profit) {
             const std::size_t index = order_index(self, ticket);
             Order order = self.book().orders()[index];
             const Trigger old = order.trigger;
             require((!stop || old.stop > 0) && (!limit || old.limit > 0),
                     "The kind of an order cannot change. Cancel the order, and open a new order.");
             order.trigger = {stop.value_or(old.stop), limit.value_or(old.limit),
                              expires.value_or(old.expires)};
             const double moved = order.trigger.price() - old.price();
             order.stop_loss = stop_loss.value_or(order.stop_loss + moved);
             order.take_profit = take_profit.value_or(order.take_profit + moved);
             return static_cast<int>(self.book().change(index, order));
           })
      .def("cancel",
           [](Simulator& self, std::int64_t ticket) {
             const std::size_t index = order_index(self, ticket);
             self.book().cancel(index);
           })
      .def("snapshot", &snapshot)
      .def("finish", &finish)
      .def("save", &save_state<Simulator>)
      .def("load", &load_state<Simulator>);
}

}  // namespace nt
