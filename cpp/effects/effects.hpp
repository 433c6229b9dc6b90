// The sums behind the forecaster's sparse regression. A term is one input (its signal) times a
// step function of another input (its condition). The signal or the condition may be missing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/aligned.hpp"
#include "runtime/cpu.hpp"

namespace nt::effects {

constexpr std::size_t edge_count = 9;
constexpr float levels_per_unit = 64;  // a part of the calendar is given as its number over this

constexpr std::size_t bin_count(std::int32_t levels) {
  return levels ? static_cast<std::size_t>(levels) : edge_count + 1;
}

// How a row of scaled inputs falls into bins. An input with `levels` is a part of the calendar, and
// each level is a bin. The bin of any other input is the number of its edges that it is above.
struct Bins {
  std::span<const float> edges;          // (edge_count, width)
  std::span<const std::int32_t> levels;  // (width), or 0

  std::size_t width() const { return levels.size(); }
};

// Consecutive rows. Their sums give a term's fit as sum(term * score) / sum(term^2 * weight).
struct Rows {
  const float* inputs;  // (count, width)
  const float *score, *weight;
  std::size_t count;
};

// All the terms that are tried, and where `add_screen` puts the sums that they are judged by.
// Each input is tried as it is and through its step functions. Each signal is also tried with the
// step functions of each condition.
class TermGrid {
 public:
  // So many signals are summed at a time. Their sums for all the bins fit the first-level cache.
  static constexpr std::size_t chunk = 16;

  // The sum of the scores in bin b is at first + b * stride, and that of the weights `apart` later.
  struct Place {
    std::size_t first, stride, apart;
  };

  TermGrid(std::span<const std::int32_t> levels, std::span<const std::int32_t> signals,
           std::span<const std::int32_t> conditions)
      : levels(levels), signals(signals), conditions(conditions) {
    for (std::size_t input = 0; input < levels.size(); ++input) {
      input_bins_.push_back(input_bins_.back() + bin_count(levels[input]));
    }
    for (const std::int32_t input : conditions) {
      condition_bins_.push_back(condition_bins_.back() + bin_count(levels[input]));
    }
  }

  // The layout is (chunks, the conditions' bins, 2, chunk), then (2, inputs), then (all bins, 2).
  Place crossed(std::size_t condition, std::size_t signal) const {
    const std::size_t bin = signal / chunk * condition_bins_.back() + condition_bins_[condition];
    return {2 * chunk * bin + signal % chunk, 2 * chunk, chunk};
  }
  Place plain(std::size_t input) const {
    return {2 * chunk * chunks() * condition_bins_.back() + input, 0, levels.size()};
  }
  Place stepped(std::size_t input) const {
    return {plain(0).first + 2 * levels.size() + 2 * input_bins_[input], 2, 1};
  }
  std::size_t chunks() const { return divide_up(signals.size(), chunk); }
  std::size_t size() const { return stepped(levels.size()).first; }

  const std::span<const std::int32_t> levels, signals, conditions;

 private:
  std::vector<std::size_t> input_bins_{0}, condition_bins_{0};  // how many come before each
};

// An input of -1 is none: a signal of 1, or a condition with one bin.
struct TermList {
  Bins bins;
  std::span<const std::int32_t> signals, conditions;
  std::span<const float> steps;  // (terms, any): the value in each bin

  std::size_t count() const { return signals.size(); }
  std::size_t stride() const { return count() ? steps.size() / count() : 0; }
};

// Adds to `sums`, which has the grid's size and is aligned for vectors.
template <Isa>
void add_screen(const TermGrid& grid, const Bins& bins, const Rows& rows, float* sums);

// Adds to `sums`, which is (terms + 1, terms). Its upper triangle gets the weighted products of
// each two terms, and its last row gets the products of the terms with the scores.
template <Isa>
void add_products(const TermList& terms, const Rows& rows, float* sums);

// values: (rows, terms)
template <Isa>
void write_values(const TermList& terms, const float* inputs, std::size_t rows, float* values);

// The sum of the terms in each row.
template <Isa>
void evaluate(const TermList& terms, const float* inputs, std::size_t rows, float* forecasts);

}  // namespace nt::effects
