#include "effects/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nt::effects {

using std::size_t;

Shapes::Shapes(std::span<const double> given, std::span<const double> chances, size_t count)
    : bins(count), priors(chances.begin(), chances.end()) {
  log_priors.assign(divide_up(priors.size(), chunk) * chunk,
                    -std::numeric_limits<float>::infinity());
  steps.assign(log_priors.size() * bins, 0);
  for (size_t shape = 0; shape < priors.size(); ++shape) {
    log_priors[shape] = static_cast<float>(std::log(priors[shape]));
    for (size_t bin = 0; bin < bins; ++bin) {
      steps[first_step(shape) + bin * chunk] = static_cast<float>(given[shape * bins + bin]);
    }
  }
}

void Shortlist::offer(const Shapes& shapes, size_t shape, const Pair& pair, const double* sums) {
  double fit = 0, weight = 0;
  for (size_t bin = 0; bin < shapes.bins; ++bin) {
    const double step = shapes.steps[shapes.first_step(shape) + bin * Shapes::chunk];
    const double* const sum = sums + pair.place.first + bin * pair.place.stride;
    fit += step * sum[0], weight += step * step * sum[pair.place.apart];
  }
  const double prior = pair.prior * shapes.priors[shape];
  const double odds = fit * fit / std::max(2 * weight, 1e-9) + std::log(prior);
  if (!(odds > least)) return;
  kept.emplace_back(-odds, pair.signal, pair.condition, shape, prior, weight);
  least = std::max(least, odds - reach);
}

std::vector<Candidate> Shortlist::best(size_t most) {
  std::erase_if(kept, [&](const Candidate& one) { return -std::get<0>(one) <= least; });
  const auto stop = kept.begin() + std::min(most, kept.size());
  std::partial_sort(kept.begin(), stop, kept.end());
  return {kept.begin(), stop};
}

double single_effects(const Evidence& evidence, std::span<const double> nones, size_t sweeps,
                      std::span<double> coefficients) {
  const auto& [products, fits, noises, log_priors, shrinks] = evidence;
  const size_t terms = fits.size();
  std::vector<double> effects(nones.size() * terms), absent(nones.size(), 1);
  std::vector<double> left(terms), estimates(terms), odds(log_priors.size());
  const auto sum_without = [&](size_t skipped) {
    std::ranges::fill(coefficients, 0);
    for (size_t effect = 0; effect < nones.size(); ++effect) {
      if (effect == skipped) continue;
      for (size_t i = 0; i < terms; ++i) coefficients[i] += effects[effect * terms + i];
    }
  };
  for (size_t turn = 0; turn < sweeps * nones.size(); ++turn) {
    const size_t effect = turn % nones.size();
    sum_without(effect);
    std::ranges::copy(fits, left.begin());
    for (size_t j = 0; j < terms; ++j) {
      for (size_t i = 0; i < terms; ++i) left[i] -= products[j * terms + i] * coefficients[j];
    }
    const double present = std::log(1 / nones[effect] - 1);
    double top = 0;  // of the log odds, where those of no effect are 0
    for (size_t i = 0; i < terms; ++i) {
      estimates[i] = left[i] / std::max(products[i * terms + i], 1e-9);
      const double strength = left[i] * estimates[i] / (2 * noises[i]);
      for (size_t size = 0; size < shrinks.size(); ++size) {
        const size_t at = size * terms + i;
        top = std::max(top, odds[at] = log_priors[at] + shrinks[size] * strength + present);
      }
    }
    double total = std::exp(-top);
    for (double& one : odds) total += one = std::exp(one - top);
    for (size_t i = 0; i < terms; ++i) {
      double share = 0;
      for (size_t size = 0; size < shrinks.size(); ++size) {
        share += odds[size * terms + i] * shrinks[size];
      }
      effects[effect * terms + i] = share / total * estimates[i];
    }
    absent[effect] = std::exp(-top) / total;
  }
  sum_without(nones.size());
  return absent.empty() ? 0 : 1 - std::ranges::min(absent);
}

}  // namespace nt::effects
