// From the sums to the evidence: which terms are likely, and what coefficients they get.
#pragma once

#include <tuple>

#include "effects/effects.hpp"
#include "runtime/aligned.hpp"

namespace nt::effects {

// The step functions that are tried on the bins of an input, each with its prior chance.
struct Shapes {
  static constexpr std::size_t chunk = 16;

  // given: (shapes, count)
  Shapes(std::span<const double> given, std::span<const double> chances, std::size_t count);

  // Where a shape's value in its first bin is. Each further bin is `chunk` later.
  std::size_t first_step(std::size_t shape) const {
    return shape / chunk * bins * chunk + shape % chunk;
  }

  std::size_t bins;
  std::vector<double> priors;
  AlignedVector<float> steps;       // (chunks, bins, chunk)
  AlignedVector<float> log_priors;  // filled up to whole chunks with shapes that are never likely
};

// A signal and a condition, which give one term for each shape.
struct Pair {
  std::int32_t signal, condition;
  double prior;
  TermGrid::Place place;
};

// Minus the log odds against "no effect", the signal, the condition, the shape, the prior chance
// and the sum of the weights. So the likeliest term sorts first.
using Candidate = std::tuple<double, std::int32_t, std::int32_t, std::size_t, double, double>;

// Keeps the terms whose log odds are above `least`, and less than `reach` below the best.
struct Shortlist {
  void offer(const Shapes& shapes, std::size_t shape, const Pair& pair, const double* sums);
  std::vector<Candidate> best(std::size_t most);

  double least, reach;
  std::vector<Candidate> kept = {};
};

// Offers each term that may be likely enough. A rough pass in floats leaves out nearly all.
template <Isa>
void add_likely(const Shapes& shapes, std::span<const Pair> pairs, const double* sums,
                Shortlist& shortlist);

// What the rows say about some terms. An effect has one of a few prior sizes.
struct Evidence {
  std::span<const double> products;    // (terms, terms)
  std::span<const double> fits;        // (terms): the products with the scores
  std::span<const double> noises;      // (terms): the variance of a fit, over its weight
  std::span<const double> log_priors;  // (sizes, terms)
  std::span<const double> shrinks;     // (sizes): the share of its estimate that an effect keeps
};

// The sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020). `nones` has the prior
// chance that each effect is absent. Writes the expected coefficients, and returns the chance that
// there is any effect.
double single_effects(const Evidence& evidence, std::span<const double> nones, std::size_t sweeps,
                      std::span<double> coefficients);

}  // namespace nt::effects
