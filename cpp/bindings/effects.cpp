#include "effects/effects.hpp"

#include <algorithm>
#include <map>

#include "bindings/common.hpp"
#include "broker/quotes.hpp"
#include "broker/signals.hpp"
#include "effects/evidence.hpp"
#include "effects/thresholds.hpp"
#include "runtime/aligned.hpp"
#include "runtime/errors.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::effects {
namespace {

using std::size_t;
using Inputs = const Array<std::int32_t>&;
using Floats = const Array<float>&;
using Doubles = const Array<double>&;
using BinArrays = std::pair<Array<float>, Array<std::int32_t>>;  // edges, levels
using TermArrays = std::tuple<Array<std::int32_t>, Array<std::int32_t>, Array<float>>;

constexpr size_t task_rows = 2'048;  // fixed, so that sums are the same at any thread count

bool all_within(std::span<const std::int32_t> numbers, std::int64_t least, size_t stop) {
  return std::ranges::all_of(numbers, [&](auto n) { return least <= n && n < std::int64_t(stop); });
}

Bins bins_of(const BinArrays& arrays, Floats inputs) {
  const Bins bins{view(arrays.first), view(arrays.second)};
  require(bins.width() > 0 && bins.edges.size() == edge_count * bins.width() &&
              inputs.ndim() == 2 && size_t(inputs.shape(1)) == bins.width() &&
              all_within(bins.levels, 0, 256),
          "The bins do not fit the inputs.");
  return bins;
}

TermList terms_of(const Bins& bins, const TermArrays& arrays) {
  const auto& [signals, conditions, steps] = arrays;
  const TermList terms{bins, view(signals), view(conditions), view(steps)};
  const auto fits = [&](auto input) {
    return terms.stride() >= (input < 0 ? 1 : bin_count(bins.levels[input]));
  };
  require(terms.conditions.size() == terms.count() && all_within(terms.signals, -1, bins.width()) &&
              all_within(terms.conditions, -1, bins.width()) &&
              std::ranges::all_of(terms.conditions, fits),
          "The terms do not fit the inputs.");
  return terms;
}

// `add(rows, sums)` for each part of the rows, in floats, and the parts' total in doubles.
template <class Add>
Array<double> summed(size_t size, Floats inputs, Floats score, Floats weight, const Add& add) {
  const size_t count = inputs.shape(0), width = inputs.shape(1);
  require(view(score).size() == count && view(weight).size() == count, "Wrong sizes.");
  const Rows all{inputs.data(), score.data(), weight.data(), count};
  return filled<double>({size}, [&](std::span<double> total) {
    std::vector<AlignedVector<float>> parts(divide_up(count, task_rows));
    parallel_for(parts.size(), [&](size_t task) {
      const size_t first = task * task_rows;
      parts[task].assign(size, 0);
      add(Rows{all.inputs + first * width, all.score + first, all.weight + first,
               std::min(task_rows, count - first)},
          parts[task].data());
    });
    std::ranges::fill(total, 0);
    for (const auto& part : parts) std::ranges::transform(total, part, total.begin(), std::plus());
  });
}

TermGrid grid_of(Inputs levels, Inputs signals, Inputs conditions) {
  const size_t width = view(levels).size();
  require(all_within(view(levels), 0, 256) && all_within(view(signals), 0, width) &&
              all_within(view(conditions), 0, width),
          "The terms do not fit the inputs.");
  return {view(levels), view(signals), view(conditions)};
}

Array<double> screen(const BinArrays& arrays, Inputs signals, Inputs conditions, Floats inputs,
                     Floats score, Floats weight) {
  const Bins bins = bins_of(arrays, inputs);
  const TermGrid grid = grid_of(arrays.second, signals, conditions);
  return summed(grid.size(), inputs, score, weight, [&](const Rows& rows, float* sums) {
    dispatch([&](auto isa) { add_screen<isa()>(grid, bins, rows, sums); });
  });
}

Shapes shapes_of(Doubles steps, Doubles priors) {
  require(steps.ndim() == 2 && steps.shape(0) == priors.size(), "Wrong sizes.");
  return {view(steps), view(priors), size_t(steps.shape(1))};
}

using ShapesByLevels = std::map<std::int32_t, const Shapes*>;

// The likeliest terms as (log odds, signal, condition, shape, prior chance, weight). The priors
// are those of the inputs as they are, of their step functions, and (conditions, signals).
std::vector<Candidate> shortlist(Inputs levels, Inputs signals, Inputs conditions, Doubles sums,
                                 Doubles plain, Doubles stepped, Doubles crossed,
                                 const ShapesByLevels& alone, const ShapesByLevels& with_signal,
                                 double least, double reach, size_t most) {
  const TermGrid grid = grid_of(levels, signals, conditions);
  require(view(sums).size() == grid.size() && plain.size() == levels.size() &&
              stepped.size() == levels.size() &&
              crossed.size() == signals.size() * conditions.size(),
          "Wrong sizes.");
  const LongCall long_call;
  constexpr double one[] = {1};
  const Shapes unchanged(one, one, 1);
  std::map<const Shapes*, std::vector<Pair>> families;
  const auto family = [&](const ShapesByLevels& shapes, size_t input) -> std::vector<Pair>& {
    const Shapes* const own = shapes.at(grid.levels[input]);
    require(own && own->bins == bin_count(grid.levels[input]), "The shapes do not fit the bins.");
    return families[own];
  };
  for (std::int32_t i = 0; i < levels.size(); ++i) {
    families[&unchanged].push_back({i, -1, plain.data()[i], grid.plain(i)});
    family(alone, i).push_back({-1, i, stepped.data()[i], grid.stepped(i)});
  }
  const double* prior = crossed.data();
  for (size_t c = 0; c < grid.conditions.size(); ++c) {
    std::vector<Pair>& pairs = family(with_signal, grid.conditions[c]);
    for (size_t s = 0; s < grid.signals.size(); ++s) {
      pairs.push_back({grid.signals[s], grid.conditions[c], *prior++, grid.crossed(c, s)});
    }
  }
  Shortlist found{least, reach};
  for (auto& each : families) {
    std::erase_if(each.second, [](const Pair& pair) { return !(pair.prior > 0); });
    dispatch([&](auto isa) { add_likely<isa()>(*each.first, each.second, sums.data(), found); });
  }
  return found.best(most);
}

py::tuple fit_effects(Doubles products, Doubles fits, Doubles noises, Doubles log_priors,
                      Doubles shrinks, const std::vector<double>& nones, size_t sweeps) {
  const auto terms = fits.size();
  require(products.size() == terms * terms && noises.size() == terms &&
              log_priors.size() == shrinks.size() * terms,
          "Wrong sizes.");
  const Evidence evidence{view(products), view(fits), view(noises), view(log_priors),
                          view(shrinks)};
  double chance = 0;
  const auto coefficients = filled<double>({size_t(terms)}, [&](std::span<double> values) {
    chance = single_effects(evidence, nones, sweeps, values);
  });
  return py::make_tuple(coefficients, chance);
}

Array<double> products(const BinArrays& bins, const TermArrays& arrays, Floats inputs, Floats score,
                       Floats weight) {
  const TermList terms = terms_of(bins_of(bins, inputs), arrays);
  const size_t size = (terms.count() + 1) * terms.count();
  return summed(size, inputs, score, weight, [&](const Rows& rows, float* sums) {
    dispatch([&](auto isa) { add_products<isa()>(terms, rows, sums); });
  });
}

// (rows, terms): each term by itself.
Array<float> values(const BinArrays& bins, const TermArrays& arrays, Floats inputs) {
  const TermList terms = terms_of(bins_of(bins, inputs), arrays);
  const size_t count = inputs.shape(0);
  return filled<float>({count, terms.count()}, [&](std::span<float> written) {
    dispatch([&](auto isa) { write_values<isa()>(terms, inputs.data(), count, written.data()); });
  });
}

Array<float> forecasts(const BinArrays& bins, const TermArrays& arrays, Floats inputs) {
  const TermList terms = terms_of(bins_of(bins, inputs), arrays);
  const size_t count = inputs.shape(0), width = terms.bins.width();
  const float* const rows = inputs.data();
  return filled<float>({count}, [&](std::span<float> values) {
    parallel_for(divide_up(count, task_rows), [&](size_t task) {
      const size_t first = task * task_rows, part = std::min(task_rows, count - first);
      dispatch(
          [&](auto isa) { evaluate<isa()>(terms, rows + first * width, part, &values[first]); });
    });
  });
}

// (3, bars), as shares of the price: half a round trip, and the swap of a long and of a short.
Array<double> unit_costs(const Quotes& quotes) {
  constexpr std::int64_t steps = 1'000'000;  // so that cents are fine enough
  const double commission =
      quotes.entry_commission_cents(steps) + quotes.exit_commission_cents(steps);
  Array<double> costs({size_t{3}, quotes.size()});
  auto cells = costs.mutable_unchecked<2>();
  for (size_t bar = 0; bar < quotes.size(); ++bar) {
    const double price = quotes.open(bar),
                 worth = price * quotes.cents_per_point(steps, price, bar);
    cells(0, bar) = (quotes.spreads(bar).open / 2 + quotes.terms().slippage) / price +
                    (commission / 2 + quotes.fee_cents(steps, price, bar)) / worth;
    cells(1, bar) = -quotes.swap_cents(+1, steps, bar) / worth;
    cells(2, bar) = -quotes.swap_cents(-1, steps, bar) / worth;
  }
  return costs;
}

Array<std::int8_t> band_signals(Doubles forecasts, Doubles surcharges, double enter, double leave) {
  require(forecasts.size() == surcharges.size(), "Wrong sizes.");
  Array<std::int8_t> signals(forecasts.size());
  std::ranges::transform(
      view(forecasts), view(surcharges), signals.mutable_data(),
      [&](double forecast, double surcharge) {
        return static_cast<std::int8_t>(band_signal(forecast, surcharge, enter, leave));
      });
  return signals;
}

// For each pair of thresholds: what its trades make of `moves`, less `unit_costs`.
Array<double> gains(Doubles forecasts, Doubles surcharges, Doubles enter, Doubles leave,
                    Doubles moves, Doubles costs) {
  const auto bars = forecasts.size();
  require(surcharges.size() == bars && moves.size() == bars && costs.size() == 3 * bars &&
              enter.size() == leave.size(),
          "Wrong sizes.");
  const ForecastRows rows{view(forecasts), view(surcharges), view(moves), view(costs)};
  return filled<double>({view(enter).size()}, [&](std::span<double> totals) {
    dispatch([&](auto isa) { band_gains<isa()>(rows, enter.data(), leave.data(), totals); });
  });
}

}  // namespace

void bind_effects(py::module_ module) {
  module.attr("LEVELS_PER_UNIT") = levels_per_unit;
  py::class_<Shapes>(module, "Shapes").def(py::init(&shapes_of));
  module.def("screen", &screen);
  module.def("shortlist", &shortlist);
  module.def("single_effects", &fit_effects);
  module.def("values", &values);
  module.def("products", &products);
  module.def("forecasts", &forecasts);
  module.def("unit_costs", &unit_costs);
  module.def("band_signals", &band_signals);
  module.def("gains", &gains);
}

}  // namespace nt::effects
