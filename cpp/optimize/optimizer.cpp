#include "optimize/optimizer.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

#include "runtime/errors.hpp"

namespace nt::optimize {

Optimizer::Optimizer(Setup& setup, std::size_t usual_population, std::size_t least_population)
    : box_(setup.box),
      population_(setup.points("population", usual_population, least_population)),
      start_(setup.start),
      candidates_(population_ * dimensions()),
      seed_(setup.seed),
      values_(population_),
      best_(dimensions()) {
  require(start_.empty() || start_.size() == dimensions(),
          "start needs one value for each coordinate.");
  require(std::ranges::all_of(start_, [](double value) { return std::isfinite(value); }),
          "start holds NaN or infinity. Give a finite point.");
  box_.snap(start_);
  for (std::size_t j = 0; j < dimensions(); ++j) {
    best_[j] = start_.empty() ? box_.lower[j] + box_.width[j] / 2 : start_[j];
  }
  box_.snap(best_);
}

std::span<const double> Optimizer::ask() {
  if (asked_) return candidates_;
  const auto draws = dispatch([](auto isa) { return make_draws<isa()>(); });
  draws->single = Random(seed_, generations());
  if (generations() == 0) {
    scatter(*draws);
    std::ranges::copy(start_, candidate(0));
  } else {
    move(*draws);
  }
  box_.snap(candidates_);
  asked_ = true;
  return candidates_;
}

void Optimizer::tell(std::span<const double> values) {
  require(asked_, "There are no candidates to give values to. Call ask() before each tell().");
  require(values.size() == population_, "tell() needs one value for each candidate.");
  std::size_t leader = 0;
  for (std::size_t i = 0; i < population_; ++i) {
    values_[i] = std::isnan(values[i]) ? worst : values[i];
    if (values_[i] > values_[leader]) leader = i;
  }
  revise(values_);
  if (generations() == 0 || values_[leader] > best_value()) {
    std::copy_n(candidate(leader), dimensions(), best_.begin());
  }
  history_.push_back(std::max(best_value(), values_[leader]));
  asked_ = false;
}

void Optimizer::run(const Objective& objective, std::size_t until, double seconds) {
  if (objective.dimensions() != dimensions()) {
    throw InputError("The objective takes " + std::to_string(objective.dimensions()) +
                     " coordinates, but the bounds have " + std::to_string(dimensions()) + ".");
  }
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (generations() < until) {
    objective.evaluate(ask(), values_);
    tell(values_);
    if (Clock::now() >= end) break;
  }
}

void Optimizer::state(Archive& archive) {
  archive("candidates", candidates_);
  archive("asked", asked_);
  archive("best", best_);
  archive.resizable("history", history_);
  method_state(archive);
}

void Optimizer::scatter(Draws& draws) { box_.scatter(draws.uniform(cells()), candidates_); }

void sort_best_first(std::span<std::uint32_t> indices, std::span<const double> values) {
  std::ranges::stable_sort(indices, std::greater{}, [&](auto index) { return values[index]; });
}

}  // namespace nt::optimize
