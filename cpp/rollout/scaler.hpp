// Picks and standardizes the values of an observation that a network sees.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "runtime/errors.hpp"

namespace nt::rollout {

class Scaler {
 public:
  // In standard deviations. One wild bar must not fill a network's memory with infinities.
  static constexpr float limit = 10;

  Scaler(std::size_t inputs, std::vector<std::size_t> columns, std::vector<float> mean,
         std::vector<float> scale)
      : inputs_(inputs),
        columns_(std::move(columns)),
        mean_(std::move(mean)),
        scale_(std::move(scale)) {
    require(mean_.size() == size() && scale_.size() == size() &&
                std::ranges::all_of(columns_, [&](std::size_t column) { return column < inputs; }),
            "The scaling does not fit the observations.");
  }

  std::size_t inputs() const { return inputs_; }
  std::size_t size() const { return columns_.size(); }

  float value(const float* observation, std::size_t i) const {
    return std::min(limit, std::max(-limit, (observation[columns_[i]] - mean_[i]) * scale_[i]));
  }

  void apply(const float* observation, float* scaled) const {
    for (std::size_t i = 0; i < size(); ++i) scaled[i] = value(observation, i);
  }

 private:
  std::size_t inputs_;
  std::vector<std::size_t> columns_;
  std::vector<float> mean_, scale_;
};

}  // namespace nt::rollout
