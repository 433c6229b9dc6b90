#include <algorithm>
#include <cmath>

#include "bindings/archive.hpp"
#include "bindings/common.hpp"
#include "optimize/optimizer.hpp"
#include "optimize/test_function.hpp"

namespace nt::optimize {
namespace {

std::size_t max_population_bytes() {
  return py::module_::import("neurotrade.runtime.limits")
      .attr("MAX_POPULATION_BYTES")
      .cast<std::size_t>();
}

Array<double> evaluate(const Objective& objective, const py::object& population) {
  const py::array given = py::array::ensure(population);  // not yet copied
  if (!given || given.ndim() != 2 || std::size_t(given.shape(1)) != objective.dimensions()) {
    const std::string found = given ? py::str(given.attr("shape")) : py::str("a ragged list");
    throw InputError("The population must have shape (candidates, " +
                     std::to_string(objective.dimensions()) + "), not " + found + ".");
  }
  require(std::size_t(given.size()) <= max_population_bytes() / sizeof(double),
          "The population is larger than the limit of 1 GiB. Evaluate it in parts.");
  const auto candidates = Array<double>::ensure(given);
  require(candidates &&
              std::ranges::all_of(view(candidates), [](double x) { return std::isfinite(x); }),
          "The population must hold only finite numbers, with no NaN or infinity.");
  Array<double> values(given.shape(0));
  if (values.size() > 0) {
    const auto written = mutable_view(values);
    const LongCall long_call;
    objective.evaluate(view(candidates), written);
  }
  return values;
}

}  // namespace

void bind_optimize(py::module_ module) {
  py::class_<Objective, std::shared_ptr<Objective>>(
      module, "Objective",
      "A native function from (candidates, dimensions) to the value of each candidate.")
      .def_property_readonly("dimensions", &Objective::dimensions,
                             "How many coordinates a candidate has.")
      .def("__call__", &evaluate, py::arg("population"),
           "Return the value of each candidate (each row).");

  py::class_<TestFunction, Objective, std::shared_ptr<TestFunction>>(module, "TestFunction")
      .def(py::init<const std::string&, std::size_t>())
      .def_static("names", &TestFunction::names, "The names of all test functions.")
      .def("_pair_bounds", [](const TestFunction& self) {
        return std::pair(self.bounds().lower, self.bounds().upper);
      });

  module.def("method_names", &method_names);

  py::class_<Optimizer>(module, "Optimizer")
      .def(py::init([](std::string method, const Array<double>& lower, const Array<double>& upper,
                       const Array<double>& step, std::vector<double> start, std::uint64_t seed,
                       std::map<std::string, double> parameters) {
        return make_optimizer({std::move(method), Box(view(lower), view(upper), view(step)),
                               std::move(start), seed, max_population_bytes(),
                               std::move(parameters)});
      }))
      .def("ask",
           [](Optimizer& self) {
             return Array<double>({self.population(), self.dimensions()}, self.ask().data());
           })
      .def("tell", [](Optimizer& self, const Array<double>& values) { self.tell(view(values)); })
      .def("run", &Optimizer::run, py::call_guard<LongCall>())
      .def_property_readonly("population", &Optimizer::population)
      .def_property_readonly("generations", &Optimizer::generations)
      .def_property_readonly("best_value", &Optimizer::best_value)
      .def("best", [](const Optimizer& self) { return copy_of(self.best()); })
      .def("history", [](const Optimizer& self) { return copy_of(self.history()); })
      .def("save", &save_state<Optimizer>)
      .def("load", &load_state<Optimizer>);
}

}  // namespace nt::optimize
