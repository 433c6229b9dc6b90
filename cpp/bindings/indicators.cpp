#include <algorithm>
#include <vector>

#include "bindings/common.hpp"
#include "market/indicators_batch.hpp"
#include "runtime/thread_pool.hpp"

namespace nt {
namespace {

// `inputs` and `outputs` fill every slot of a job; the slots that the indicator does not use may
// repeat another array.
bool run(int indicator, std::array<std::size_t, 3> periods, int method,
         const std::array<Array<double>, 3>& inputs, std::array<Array<double>, 2> outputs) {
  const IndicatorJob job{static_cast<Indicator>(indicator),
                         periods,
                         static_cast<Averaging>(method),
                         view(inputs[0]).size(),
                         {inputs[0].data(), inputs[1].data(), inputs[2].data()},
                         {outputs[0].mutable_data(), outputs[1].mutable_data()}};
  for (const auto& array : {inputs[1], inputs[2], outputs[0], outputs[1]}) {
    require(view(array).size() == job.bars, "An indicator's arrays must be equally long.");
  }
  const LongCall call;
  return dispatch([&](auto isa) { return run_indicator<isa()>(job); });
}

Array<double> applied_prices(int kind, const Array<double>& open, const Array<double>& high,
                             const Array<double>& low, const Array<double>& close) {
  for (const auto& array : {open, high, low}) {
    require(array.size() == close.size(), "The price arrays must be equally long.");
  }
  Array<double> result(close.size());
  const std::span<double> prices = mutable_view(result);
  const double *o = open.data(), *h = high.data(), *l = low.data(), *c = close.data();
  constexpr std::size_t task_bars = 32'768;
  parallel_for(prices.size() / task_bars + 1, [&](std::size_t task) {
    const std::size_t stop = std::min(prices.size(), (task + 1) * task_bars);
    for (std::size_t bar = task * task_bars; bar < stop; ++bar) {
      prices[bar] = applied_price(static_cast<AppliedPrice>(kind), o[bar], h[bar], l[bar], c[bar]);
    }
  });
  return result;
}

}  // namespace

void bind_indicators(py::module_ module) {
  module.attr("LONGEST_PERIOD") = indicators::longest_period;
  module.def("run", &run);
  module.def("applied_prices", &applied_prices);
}

}  // namespace nt
