#include <algorithm>

#include "bindings/table.hpp"
#include "mlp/broker_score.hpp"
#include "mlp/net_profit.hpp"

namespace nt::mlp {
namespace {

// (table, first, next_time)
using DecisionArrays = std::tuple<TableArrays<double>, std::size_t, Array<std::int64_t>>;

Decisions decisions_of(const DecisionArrays& arrays) {
  const auto& [table, first, next_time] = arrays;
  return {table_of(table), first, view(next_time)};
}

// An objective whose Python subclass does the work, in `_evaluate`.
class HostedObjective : public Objective {
 public:
  explicit HostedObjective(std::size_t dimensions) : dimensions_(dimensions) {}

  std::size_t dimensions() const override { return dimensions_; }

  void evaluate(std::span<const double> candidates, std::span<double> values) const override {
    const py::gil_scoped_acquire gil;
    const Array<double> rows({values.size(), dimensions_}, candidates.data());
    const Array<double> result = py::cast(this).attr("_evaluate")(rows);
    require(view(result).size() == values.size(), "Give one value for each candidate.");
    std::ranges::copy(view(result), values.begin());
  }

 private:
  std::size_t dimensions_;
};

}  // namespace

void bind_mlp(py::module_ module) {
  module.attr("BLOCK_ROWS") = block_rows;
  module.attr("ROUNDING_STRETCH") = rounding_stretch;

  module.def("predict", [](std::vector<std::size_t> sizes, const Array<float>& weights,
                           const Array<float>& inputs) {
    const Network network(std::move(sizes));
    return filled<float>({inputs.size() / network.inputs(), network.outputs()}, [&](auto outputs) {
      network.predict(view(weights), view(inputs), outputs);
    });
  });

  // For tests: of every 16-bit sum, the lowest first.
  module.def("rough_activation_error", &rough_activation_error);
  module.attr("SUM_STEPS") = sum_steps;
  module.def("rough_activations", [] {
    AlignedVector<Pair> pairs(1 << 15);
    for (int i = 0; i < 1 << 15; ++i) pairs[i] = pair_of(2 * i - 32768, 2 * i - 32767);
    dispatch([&](auto isa) { rough_activation<isa()>(pairs); }, integer_isa());
    return copy_of<Pair>(pairs).view("int16");
  });

  py::class_<Design>(module, "Design")
      .def(py::init([](std::size_t window, const features::Scaler& scaler,
                       const std::vector<std::size_t>& hidden, std::pair<int, int> hours,
                       double threshold) {
        return Design(window, scaler, hidden, {hours.first, hours.second}, threshold);
      }))
      .def("inputs", [](const Design& self, const DecisionArrays& arrays) {
        const Decisions decisions = decisions_of(arrays);
        return filled<float>({decisions.next_time.size(), self.network.inputs()},
                             [&](auto table) { self.tabulate_inputs(decisions, table); });
      });

  py::class_<Advisor>(module, "Advisor")
      .def(py::init([](const Design& design, const Array<double>& weights) {
        return Advisor(design, view(weights));
      }))
      .def("signal",
           [](Advisor& self, const Array<double>& window, std::int64_t next_time) {
             const auto table = table_of<double>({window, 0});
             Signal signal;
             self.signals({table, table.size() - 1, {&next_time, 1}}, &signal);
             return static_cast<int>(signal);
           })
      .def("signals",
           [](Advisor& self, const DecisionArrays& arrays) {
             const Decisions decisions = decisions_of(arrays);
             return filled<std::int8_t>({decisions.next_time.size()}, [&](auto signals) {
               self.signals(decisions, reinterpret_cast<Signal*>(signals.data()));
             });
           })
      .def("predict", [](Advisor& self, const DecisionArrays& arrays) {
        const Decisions decisions = decisions_of(arrays);
        return filled<float>({decisions.next_time.size()},
                             [&](auto outputs) { self.predict(decisions, outputs); });
      });

  py::class_<Samples, std::shared_ptr<Samples>>(module, "Samples")
      .def(py::init([](const Design& design, const DecisionArrays& arrays) {
        const Decisions decisions = decisions_of(arrays);
        const LongCall long_call;
        return std::make_shared<Samples>(design, decisions);
      }))
      .def("__len__", &Samples::size)
      .def("session_starts", [](const Samples& self) { return copy_of(self.session_starts()); })
      .def("layers_run",
           [](const Samples& self) {
             const Network& network = self.design().network;
             return std::vector(network.sizes().begin(),
                                network.sizes().begin() + network.layers_run() + 1);
           })
      .def("inputs", [](const Samples& self) { return copy_of(self.inputs()); });

  py::class_<NetProfit, Objective, std::shared_ptr<NetProfit>>(module, "NetProfit")
      .def(py::init([](std::shared_ptr<Samples> samples, const Quotes& quotes, std::int64_t steps,
                       double idle) {
        const LongCall long_call;
        return std::make_shared<NetProfit>(samples, quotes, steps, idle);
      }))
      .def_property_readonly("commission", &NetProfit::commission)
      .def("prices", [](const NetProfit& self) {
        const auto prices = self.prices();
        return Array<double>({prices.size(), std::size_t{2}, std::size_t{5}}, &prices[0][0].entry);
      });

  py::class_<HostedObjective, Objective, std::shared_ptr<HostedObjective>>(module,
                                                                           "HostedObjective")
      .def(py::init<std::size_t>());

  py::class_<BrokerScore, Objective, std::shared_ptr<BrokerScore>>(module, "BrokerScore")
      .def(
          py::init([](std::shared_ptr<Samples> samples, std::shared_ptr<Quotes> quotes, int score,
                      double lots, const Array<double>& stop_loss, const Array<double>& take_profit,
                      std::int64_t least_trades, double idle, double risk, bool traced) {
            BrokerScore::Settings settings{
                static_cast<Score>(score), lots, {.risk = risk}, least_trades, idle};
            const auto take = [](const Array<double>& given, double& one,
                                 std::vector<double>& each) {
              if (given.ndim() == 0) {
                one = *given.data();
              } else {
                each.assign(given.data(), given.data() + given.size());
              }
            };
            take(stop_loss, settings.stops.loss, settings.losses);
            take(take_profit, settings.stops.profit, settings.profits);
            settings.traced = traced;
            const LongCall long_call;
            return std::make_shared<BrokerScore>(samples, quotes, settings);
          }),
          py::arg("samples"), py::arg("quotes"), py::arg("score"), py::arg("lots"),
          py::arg("stop_loss"), py::arg("take_profit"), py::arg("least_trades"), py::arg("idle"),
          py::arg("risk"), py::arg("traced"));
}

}  // namespace nt::mlp
