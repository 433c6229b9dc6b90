#include "bindings/archive.hpp"
#include "bindings/table.hpp"
#include "broker/signals.hpp"
#include "features/indicators.hpp"
#include "features/pipeline.hpp"
#include "features/scaler.hpp"

namespace nt::features {
namespace {

using std::size_t;

template <class T>
py::tuple run(Pipeline& self, const std::vector<Array<double>>& sources, size_t bars) {
  std::vector<Column> columns;
  for (const Array<double>& source : sources) {
    if (view(source).size() == bars) columns.push_back(source.data());
  }
  require(columns.size() == self.sources(), "The columns of the bars differ in length.");
  size_t warmup = 0;
  const auto rows = filled<T>({bars, self.width()}, [&](std::span<T> values) {
    warmup = self.run(columns.data(), values.data(), bars);
  });
  return py::make_tuple(rows, warmup);
}

bool push(Pipeline& self, const std::vector<double>& bar, Array<double> window) {
  const std::span<double> rows = mutable_view(window);
  require(bar.size() == self.sources() && rows.size() >= self.width(), "Wrong sizes.");
  std::vector<Column> columns(bar.size());
  std::ranges::transform(bar, columns.begin(), [](const double& value) { return &value; });
  double* const end = rows.data() + rows.size();
  self.run(columns.data(), std::copy(rows.data() + self.width(), end, rows.data()), 1);
  return std::ranges::none_of(rows.first(self.width()), [](double x) { return std::isnan(x); });
}

void bind_pipeline(py::module_& module) {
  using Shared = std::shared_ptr<Operation>;
  py::class_<Operation, Shared>(module, "Operation")
      .def(py::init([](const std::string& name, const std::vector<double>& parameters) -> Shared {
        return make_operation(name, parameters);
      }));

  using Step = std::tuple<std::string, Shared, std::vector<size_t>>;
  py::class_<Pipeline, std::shared_ptr<Pipeline>>(module, "Pipeline")
      .def(py::init([](size_t sources, const std::vector<Step>& given, std::vector<size_t> last) {
        std::vector<Pipeline::Step> steps;
        for (const auto& [name, operation, inputs] : given) {
          steps.push_back({name, operation, inputs});
        }
        return std::make_shared<Pipeline>(sources, std::move(steps), std::move(last));
      }))
      .def("on_longer_bars",
           [](std::shared_ptr<Pipeline> self, const std::vector<int>& numbers, std::int64_t length,
              std::int64_t timeframe) -> Shared {
             std::vector<Join> joins;
             for (const int number : numbers) joins.push_back(static_cast<Join>(number));
             return on_longer_bars(self, joins, length, timeframe);
           })
      .def("copy", &Pipeline::copy, py::call_guard<LongCall>())
      .def("floats", &run<float>)
      .def("doubles", &run<double>)
      .def("push", &push, py::arg(), py::arg().noconvert())
      .def("save", &save_state<Pipeline>)
      .def("load", &load_state<Pipeline>);
}

template <class T>
std::pair<std::vector<double>, std::vector<double>> moments_of(const TableArrays<T>& arrays) {
  const Table<T> table = table_of(arrays);
  const LongCall long_call;
  return moments(table);
}

void bind_scaler(py::module_& module) {
  py::class_<Scaler>(module, "Scaler")
      .def(py::init<size_t, std::vector<size_t>, std::vector<double>, std::vector<double>, float>())
      .def("apply", [](const Scaler& self, const Array<float>& given, size_t spare) {
        require(given.size() % self.inputs() == 0, "Wrong sizes.");
        const size_t rows = given.size() / self.inputs(), width = self.size() + spare;
        const float* const first = given.data();
        return filled<float>({rows, width}, [&](std::span<float> scaled) {
          for (size_t row = 0; row < rows; ++row) {
            self.apply(first + row * self.inputs(), scaled.data() + row * width);
          }
        });
      });
  module.def("moments", &moments_of<float>);
  module.def("moments", &moments_of<double>);
}

void bind_signals(py::module_& module) {
  module.attr("FLAT") = static_cast<int>(Signal::flat);
  module.def("next_side", [](std::int8_t side, std::int8_t signal) {
    return next_side(side, static_cast<Signal>(signal));
  });
  module.def("sides", [](std::int8_t side, const Array<std::int8_t>& signals) {
    Array<std::int8_t> sides(signals.size());
    std::ranges::transform(view(signals), sides.mutable_data(), [&](std::int8_t signal) {
      return side = next_side(side, static_cast<Signal>(signal));
    });
    return sides;
  });
  module.def("likelier_signals", [](const Array<float>& chances, std::optional<double> threshold) {
    Array<std::int8_t> signals(chances.size() / 3);
    const float* row = chances.data();
    for (std::int8_t& signal : mutable_view(signals)) {
      const float neither = *row++, buy = *row++, sell = *row++, likelier = std::max(buy, sell);
      const bool strong = threshold ? likelier >= *threshold : likelier > neither;
      signal = static_cast<std::int8_t>(strong * ((buy > sell) - (sell > buy)));
    }
    return signals;
  });
}

}  // namespace

void bind_features(py::module_ module) {
  module.attr("LONGEST_PERIOD") = longest_period;
  bind_pipeline(module);
  bind_scaler(module);
  bind_signals(module);
}

}  // namespace nt::features
