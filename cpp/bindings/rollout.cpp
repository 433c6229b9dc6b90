#include <pybind11/functional.h>

#include "bindings/archive.hpp"
#include "bindings/simulator.hpp"
#include "bindings/table.hpp"
#include "rollout/episodes.hpp"
#include "rollout/policy_runner.hpp"
#include "rollout/random_actors.hpp"
#include "rollout/returns.hpp"

namespace nt::rollout {
namespace {

using std::size_t;

// Arrays that C++ keeps a view of, so they must not be converted on the way in.
template <class T>
using Exact = py::array_t<T, py::array::c_style>;

// An array of numbers as rows that are structs of them.
template <class Row, class T, int flags>
std::span<Row> rows_of(const py::array_t<T, flags>& array) {
  require(array.nbytes() % sizeof(Row) == 0, "An array has rows of the wrong length.");
  return {reinterpret_cast<Row*>(const_cast<T*>(array.data())), array.nbytes() / sizeof(Row)};
}

// (first, lengths, final_equity, money, holdings, actions)
using RecordArrays = std::tuple<Exact<std::int64_t>, Exact<std::int64_t>, Exact<double>,
                                Exact<double>, Exact<float>, Exact<float>>;

struct HeldRecord {
  explicit HeldRecord(RecordArrays given) : arrays(std::move(given)) {
    const auto& [first, lengths, final_equity, money, holdings, actions] = arrays;
    record = {rows_of<const std::int64_t>(first), rows_of<std::int64_t>(lengths),
              rows_of<double>(final_equity),      rows_of<Money>(money),
              rows_of<Holdings>(holdings),        rows_of<Action>(actions)};
  }

  RecordArrays arrays;
  Record record;
};

// Asks a Python function for the actions of all passes at once.
class FunctionActor : public Actor {
 public:
  using Function = std::function<Array<float>(Array<float>)>;

  FunctionActor(Function function, size_t lanes, size_t size)
      : function_(std::move(function)), lanes_(lanes), size_(size) {}

  size_t lanes() const override { return lanes_; }
  void check(const Market& market, size_t, size_t) const override {
    require(lanes_ > 0 && size_ == observation_size(market.table.width), "Wrong sizes.");
  }
  void act(std::span<Lane> lanes) override {
    const py::gil_scoped_acquire gil;
    Array<float> observations({lanes_, size_});
    std::ranges::fill(mutable_view(observations), 0.f);
    for (size_t i = 0; i < lanes_; ++i) {
      if (lanes[i].episode) lanes[i].episode->observe(observations.mutable_data(i));
    }
    const Array<float> actions = function_(observations);
    const auto chosen = rows_of<const Action>(actions);
    require(chosen.size() == lanes_, "Give one action for each observation.");
    for (size_t i = 0; i < lanes_; ++i) lanes[i].action = chosen[i];
  }

 private:
  Function function_;
  size_t lanes_, size_;
};

std::tuple<double, double, double> as_tuple(const Target& target) {
  return {target.lots, target.stops.loss, target.stops.profit};
}

py::tuple step(Episodes& self, const Array<float>& actions, const Array<std::int64_t>& firsts) {
  const size_t rows = self.size();
  Array<float> observations({rows, self.width()});
  Array<double> rewards(rows), equity(rows);
  Array<bool> ruined(rows), ended(rows);
  self.step(rows_of<const Action>(actions), view(firsts),
            {observations.mutable_data(), rewards.mutable_data(), equity.mutable_data(),
             ruined.mutable_data(), ended.mutable_data()});
  return py::make_tuple(observations, rewards, ruined, ended, equity);
}

void bind_market(py::module_& module) {
  py::class_<Sizing>(module, "Sizing")
      .def(py::init<double, double, double, double, double, double, double, double>())
      .def("target", [](const Sizing& self, Action action, float atr) {
        net(action);
        return as_tuple(self.target(action, atr));
      });

  py::class_<Market>(module, "Market")
      .def(py::init([](const TableArrays<float>& table, std::shared_ptr<Quotes> quotes,
                       const Sizing& sizing) { return Market{table_of(table), quotes, sizing}; }),
           py::arg().noconvert(), py::arg(), py::arg(), py::keep_alive<1, 2>());

  module.def("lot_worth", [](const Quotes& quotes, size_t bar) {
    require(bar < quotes.size(), "There is no such bar.");
    const double price = quotes.open(bar), per_point = quotes.cents_per_point(1, price, bar);
    const double money = per_point / quotes.lots(1) / 100;
    return py::make_tuple(
        money, quotes.margin_cents(1'000'000, price, bar) / quotes.lots(1'000'000) / 100);
  });
}

void bind_collection(py::module_& module) {
  py::class_<HeldRecord>(module, "Record")
      .def(py::init<RecordArrays>(), py::arg().noconvert())
      .def("observe",
           [](const HeldRecord& self, const TableArrays<float>& arrays,
              const Array<std::int64_t>& rows) {
             const FeatureTable table = table_of(arrays);
             Array<float> observations({view(rows).size(), observation_size(table.width)});
             observe_rows(self.record, table, view(rows), observations.mutable_data());
             return observations;
           })
      .def("rewards", [](const HeldRecord& self, const TableArrays<float>& arrays, bool article) {
        Array<float> rewards({self.record.money.size(), size_t{article ? 3u : 1u}});
        reward_rows(self.record, table_of(arrays), article, rewards.mutable_data());
        return rewards;
      });

  module.def("returns_to_go", [](const Array<float>& rewards, const Array<std::int64_t>& lengths,
                                 size_t horizon, double discount) {
    Array<double> returns({rewards.shape(0), rewards.shape(1)});
    returns_to_go(mutable_view(returns), view(rewards), view(lengths),
                  static_cast<size_t>(rewards.shape(1)), horizon, discount);
    return returns;
  });

  using Shared = std::shared_ptr<Actor>;
  py::class_<Actor, Shared>(module, "Actor");
  module.def(
      "random_policies",
      [](const Exact<float>& contexts, const Scaler& features) -> Shared {
        return std::make_shared<RandomPolicies>(features, rows_of<float>(contexts));
      },
      py::arg().noconvert(), py::arg(), py::keep_alive<0, 1>());
  module.def(
      "patient_policies",
      [](const Exact<float>& contexts, const Scaler& features) -> Shared {
        return std::make_shared<PatientPolicies>(features, rows_of<float>(contexts));
      },
      py::arg().noconvert(), py::arg(), py::keep_alive<0, 1>());
  module.def(
      "random_actions",
      [](const Exact<float>& script, const Exact<std::int64_t>& spans, bool closing,
         bool bare) -> Shared {
        return std::make_shared<RandomActions>(rows_of<const Action>(script),
                                               rows_of<const RandomActions::Span>(spans), closing,
                                               bare);
      },
      py::arg().noconvert(), py::arg().noconvert(), py::arg(), py::arg(), py::keep_alive<0, 1>(),
      py::keep_alive<0, 2>());
  module.def("function_actor",
             [](FunctionActor::Function function, size_t lanes, size_t size) -> Shared {
               return std::make_shared<FunctionActor>(std::move(function), lanes, size);
             });
  module.def(
      "network_actor",
      [](const Exact<float>& conditions, const Exact<float>& contexts, const PolicyRunner& runner,
         float noise, double share) -> Shared {
        return std::make_shared<NetworkActor>(runner, rows_of<const float>(conditions),
                                              NetworkActor::Exploration{noise, share},
                                              rows_of<float>(contexts));
      },
      py::arg().noconvert(), py::arg().noconvert(), py::arg(), py::arg(), py::arg(),
      py::keep_alive<0, 1>(), py::keep_alive<0, 2>());

  py::class_<Collection>(module, "Collection")
      .def(py::init([](const HeldRecord& held, std::vector<Shared> actors, const Market& market,
                       std::uint64_t seed, size_t skipped) {
             return std::make_unique<Collection>(market, held.record, std::move(actors), seed,
                                                 skipped);
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def_property_readonly("steps_taken", &Collection::steps_taken)
      .def(
          "advance",
          [](Collection& self, double seconds) {
            return self.advance(std::chrono::duration<double>(seconds));
          },
          py::call_guard<LongCall>());
}

void bind_trader(py::module_& module) {
  py::class_<PolicyRunner>(module, "PolicyRunner")
      .def(py::init<std::shared_ptr<ops::Forward>, Scaler>());

  using Held = std::tuple<double, double, std::int64_t>;  // signed lots, profit, age in seconds
  py::class_<Trader>(module, "Trader")
      .def(py::init<PolicyRunner, std::vector<float>, Sizing>())
      .def_property_readonly("width", &Trader::width)
      .def("update",
           [](Trader& self, const Array<float>& row, double balance, double equity,
              const std::vector<Held>& positions) {
             require(view(row).size() == self.width(), "Give a value for each feature.");
             HoldingsSum sum;
             for (const auto& [lots, profit, age] : positions) sum.add(lots, profit, age);
             return as_tuple(self.update(row.data(), {{balance, equity}, sum.total()}));
           })
      .def("warm_up",
           [](Trader& self, const TableArrays<float>& arrays, size_t stop, double balance,
              size_t memory, size_t cycle) {
             const FeatureTable table = table_of(arrays);
             const LongCall long_call;
             self.warm_up(table, stop, balance, {memory, cycle});
           })
      .def("trade",
           [](Trader& self, Simulator& simulator, const TableArrays<float>& arrays, size_t first,
              size_t stop) {
             const FeatureTable table = table_of(arrays);
             require(first < stop && stop <= table.size() && table.width == self.width(),
                     "There is no bar to decide on.");
             simulator.require_bars(stop - first);
             const LongCall long_call;
             Target target;
             for (size_t bar = first; bar < stop; ++bar) {
               check_interrupt();
               const AccountState account = state_of(simulator.opened());
               if (bar >= table.warmup) target = self.update(table[bar], account);
               const Holding holding = Holding::of(target.lots, simulator.book().quotes());
               simulator.portfolio->step(simulator.symbol, holding, target.stops, true);
             }
             return target.lots;
           })
      .def("save", &save_state<Trader>)
      .def("load", &load_state<Trader>);
}

}  // namespace

void bind_rollout(py::module_ module) {
  bind_market(module);
  bind_collection(module);
  bind_trader(module);
  py::class_<Episodes>(module, "Episodes")
      .def(py::init<Market, size_t, size_t>(), py::keep_alive<1, 2>())
      .def("waiting", &Episodes::waiting)
      .def("abandon", &Episodes::abandon)
      .def("step", &step)
      .def("save", &save_state<Episodes>)
      .def("load", &load_state<Episodes>);
}

}  // namespace nt::rollout
