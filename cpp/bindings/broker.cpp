#include <cmath>
#include <optional>
#include <tuple>

#include "bindings/common.hpp"
#include "bindings/simulator.hpp"
#include "market/scores.hpp"
#include "market/targets.hpp"
#include "runtime/errors.hpp"
#include "runtime/state.hpp"
#include "runtime/thread_pool.hpp"

namespace nt {
namespace {

using Strided = py::array_t<double, py::array::forcecast>;  // any layout, broadcast too
using StopArrays = std::array<Strided, 3>;                  // loss, profit, trailing

template <class T>
void read(const py::dict& values, const char* name, T& field) {
  field = values[name].cast<T>();
}

Terms make_terms(const py::kwargs& values) {
  Terms terms;
  read(values, "points_per_price", terms.points_per_price);
  read(values, "price_scale", terms.price_scale);
  read(values, "contract", terms.contract);
  read(values, "lot_step", terms.lot_step);
  read(values, "min_steps", terms.min_steps);
  read(values, "max_steps", terms.max_steps);
  read(values, "account_in_base", terms.account_in_base);
  read(values, "spread_floor", terms.spread_floor);
  read(values, "spread_fraction", terms.spread_fraction);
  read(values, "slippage", terms.slippage);
  read(values, "entry_commission", terms.entry_commission);
  read(values, "exit_commission", terms.exit_commission);
  terms.swap_unit = static_cast<SwapUnit>(values["swap_unit"].cast<int>());
  read(values, "long_swap", terms.long_swap);
  read(values, "short_swap", terms.short_swap);
  read(values, "triple_swap_day", terms.triple_swap_day);
  read(values, "deposit", terms.deposit);
  read(values, "leverage", terms.leverage);
  read(values, "stop_out", terms.stop_out);
  read(values, "stops_level", terms.stops_level);
  read(values, "hedging", terms.hedging);
  return terms;
}

Grid grid(const Strided& array, const Strided& like) {
  constexpr auto item = static_cast<py::ssize_t>(sizeof(double));
  require(array.ndim() == 2 && like.ndim() == 2 && array.shape(0) == like.shape(0) &&
              array.shape(1) == like.shape(1) && array.strides(0) % item == 0 &&
              array.strides(1) % item == 0,
          "Lots and stops must be aligned arrays of one shape, (bars, columns).");
  return {array.data(), array.strides(0) / item, array.strides(1) / item};
}

StopGrids grids(const StopArrays& stops, const Strided& lots) {
  return {grid(stops[0], lots), grid(stops[1], lots), grid(stops[2], lots)};
}

py::tuple report(const Account& account, const Journal& journal) {
  return py::make_tuple(copy_of<Deal>(journal.deals), copy_of<double>(journal.steps),
                        copy_of<double>(journal.worst_equity), copy_of<double>(journal.equity),
                        journal.least_margin_level, account.tally().ambiguous_bars,
                        account.tally().orders, account.ruined());
}

// Finishes a copy of the account and takes its entries back, so that the simulation can go on.
py::tuple finish(Simulator& simulator) {
  Journal& journal = simulator.journal;
  const std::size_t deals = journal.deals.size(), bars = journal.steps.size();
  const double level = journal.least_margin_level;
  const auto last =
      bars ? std::pair(journal.worst_equity.back(), journal.equity.back()) : std::pair(0.0, 0.0);
  Account copy = simulator.account;
  copy.finish();
  py::tuple finished = report(copy, journal);
  journal.deals.resize(deals);
  for (auto* column : {&journal.steps, &journal.worst_equity, &journal.equity}) {
    column->resize(bars);
  }
  if (bars) std::tie(journal.worst_equity.back(), journal.equity.back()) = last;
  journal.least_margin_level = level;
  return finished;
}

// Many columns of targets. Each is traded at once for its totals, and again, with a journal, if
// more is asked for: a journal of every column could take many times the memory of the input.
class Columns {
 public:
  Columns(std::shared_ptr<const Quotes> quotes, const Strided& lots, StopArrays stops,
          std::size_t row_offset)
      : quotes_(std::move(quotes)),
        stop_arrays_(std::move(stops)),
        stops_(grids(stop_arrays_, lots)),
        rows_(static_cast<std::size_t>(lots.shape(0))) {
    require(rows_ <= quotes_->size(), "There are more targets than bars.");
    const Grid targets = grid(lots, lots);
    const auto columns = static_cast<std::size_t>(lots.shape(1));
    balances.resize(columns);
    trades.resize(columns);
    const LongCall long_call;
    changes_ = find_changes(targets, rows_, columns, row_offset);
    parallel_for(columns, [&](std::size_t column) {
      check_interrupt();
      const Account account = trade(column, nullptr);
      balances[column] = account.balance();
      trades[column] = account.tally().trades;
    });
  }

  py::tuple replay(std::size_t column) const {
    require(column < changes_.size(), "There is no such column.");
    Journal journal;
    journal.reserve(quotes_->size());
    return report(trade(column, &journal), journal);
  }

  std::vector<double> balances;
  std::vector<std::int64_t> trades;

 private:
  Account trade(std::size_t column, Journal* journal) const {
    Account account(*quotes_, 0, journal);
    Follower follower;
    account.advance(quotes_->size() - rows_);
    follow_changes(account, follower, changes_[column], rows_, stops_, column);
    account.finish();
    return account;
  }

  std::shared_ptr<const Quotes> quotes_;
  StopArrays stop_arrays_;
  StopGrids stops_;
  std::size_t rows_;
  std::vector<TargetChanges> changes_;
};

void bind_quotes(py::module_& module) {
  py::class_<Terms>(module, "Terms").def(py::init(&make_terms));
  module.def("whole_steps", &whole_steps);

  py::class_<Quotes, std::shared_ptr<Quotes>>(module, "Quotes")
      .def(py::init([](const Array<std::int64_t>& time, const std::array<Array<double>, 6>& columns,
                       std::int64_t timeframe, const Terms& terms,
                       std::optional<std::shared_ptr<Quotes>> finer) {
        const auto& [open, high, low, close, spread, rate] = columns;
        return std::make_shared<Quotes>(
            BarColumns{view(time), view(open), view(high), view(low), view(close), view(spread),
                       view(rate), timeframe},
            terms, finer.value_or(nullptr));
      }))
      .def("__len__", &Quotes::size)
      .def("mean_spread",
           [](const Quotes& quotes, std::size_t stop) {
             stop = std::min(stop, quotes.size());
             double sum = 0;
             for (std::size_t bar = 0; bar < stop; ++bar) sum += quotes.spread(bar);
             return sum / static_cast<double>(stop);
           })
      .def("bars_without_finer", [](const Quotes& quotes) {
        std::size_t count = 0;
        for (std::size_t bar = 0; bar < quotes.size(); ++bar) {
          count += quotes.finer_range(bar).last == 0;
        }
        return count;
      });
}

void bind_simulator(py::module_& module) {
  py::class_<Simulator>(module, "Simulator")
      .def(py::init<std::shared_ptr<Quotes>>())
      .def_property_readonly("bar", [](const Simulator& self) { return self.account.bar(); })
      .def("follow",
           [](Simulator& self, const Strided& lots, const StopArrays& stops,
              std::size_t row_offset) {
             const Grid targets = grid(lots, lots);
             const StopGrids levels = grids(stops, lots);
             const auto rows = static_cast<std::size_t>(lots.shape(0));
             require(lots.shape(1) == 1, "One account follows one column of lots.");
             self.require_bars(rows);
             const LongCall long_call;
             follow_changes(self.account, self.follower,
                            find_changes(targets, rows, 1, row_offset)[0], rows, levels, 0);
           })
      .def("step",
           [](Simulator& self, double lots, double loss, double profit, double trailing,
              bool renew) {
             const auto rule = renew ? &Follower::renew : &Follower::follow;
             (self.follower.*rule)(self.opened(), lots, {loss, profit, trailing});
             self.account.close_bar();
           })
      .def("advance",
           [](Simulator& self, std::size_t count) {
             self.require_bars(count);
             self.account.advance(self.account.bar() + count);
           })
      .def("open",
           [](Simulator& self, int side, std::int64_t steps, double loss, double profit,
              double trailing) {
             return static_cast<int>(self.opened().open(side, steps, {loss, profit, trailing}));
           })
      .def("close",
           [](Simulator& self, std::int64_t ticket, std::optional<std::int64_t> steps) {
             const std::size_t index = self.index_of(ticket);
             const std::int64_t held = self.account.positions()[index].steps;
             return static_cast<int>(self.account.close(index, steps.value_or(held)));
           })
      .def("modify",
           [](Simulator& self, std::int64_t ticket, std::optional<double> stop_loss,
              std::optional<double> take_profit) {
             const std::size_t index = self.index_of(ticket);
             const double none = static_cast<double>(self.account.positions()[index].side) *
                                 std::numeric_limits<double>::infinity();
             return static_cast<int>(
                 self.account.modify(index, stop_loss.value_or(-none), take_profit.value_or(none)));
           })
      .def("snapshot",
           [](Simulator& self) {
             const Account& account = self.opened();
             py::list positions;
             for (const Position& held : account.positions()) {
               positions.append(py::make_tuple(held.side * held.steps, held.entry, held.time,
                                               account.profit(held), held.swap, held.stop_loss,
                                               held.take_profit, held.ticket));
             }
             return py::make_tuple(account.balance(), account.equity(), account.margin(),
                                   positions);
           })
      .def("finish", &finish)
      .def("save", [](const Simulator& self) { return py::bytes(StateArchive::save(self)); })
      .def("load",
           [](Simulator& self, const std::string& bytes) { StateArchive::load(self, bytes); });
}

void bind_scores(py::module_& module) {
  module.def("gross", [](const Array<double>& cents, const Array<bool>& closing) {
    require(cents.size() == closing.size(), "The columns of the deals differ in length.");
    Gross sums;
    for (py::ssize_t i = 0; i < cents.size(); ++i) sums.add(cents.data()[i], closing.data()[i]);
    return py::make_tuple(sums.profit, sums.loss, sums.profit_factor());
  });
  module.def("drawdown",
             [](double deposit, const Array<double>& closes, const Array<double>& lows) {
               require(closes.size() == lows.size(), "The closes and the lows differ in length.");
               const Drawdown falls = drawdown(deposit, view(closes), view(lows));
               return py::make_tuple(falls.absolute, falls.maximal, falls.maximal_share,
                                     falls.relative, falls.relative_share);
             });
  module.def("sharpe_ratio", [](double deposit, const Array<double>& closes, double seconds) {
    return sharpe_ratio(deposit, view(closes), seconds);
  });
}

}  // namespace

void bind_broker(py::module_ module) {
  PYBIND11_NUMPY_DTYPE(Deal, time, steps, price, commission, swap, profit, ticket, entry, level,
                       side, reason);
  bind_quotes(module);
  bind_simulator(module);
  bind_scores(module);
  py::class_<Columns>(module, "Columns")
      .def(py::init<std::shared_ptr<Quotes>, const Strided&, StopArrays, std::size_t>())
      .def_readonly("balances", &Columns::balances)
      .def_readonly("trades", &Columns::trades)
      .def("replay", &Columns::replay);
}

}  // namespace nt
